// One job's image in a viewer. At most one request is out, and then the latest wish is served.

import { getBlob } from "../api.js";
import { fill, h } from "../dom.js";
import { capitalized, hasEnded } from "../format.js";
import { decoded } from "../thumbnail.js";

const LARGEST = { live: 2048, finished: 8192, playing: 1024 };
const CACHE_BYTES = 256e6; // Of finished frames, so that playback loops without the server.

export class Picture {
  node = h(".picture");
  failure = null;
  #wanted = null;
  #shown = null;
  #loading = null;
  #cache = new Map();
  #cachedBytes = 0;

  constructor(viewer, signal) {
    Object.assign(this, { viewer, signal });
  }

  /** Resolves when it is on the screen. `frame` is null for the one that the server would show. */
  show(job, look, { frame = null, playing = false } = {}) {
    const live = !hasEnded(job) && frame === null;
    const max_size = this.viewer.sharpSize(
      LARGEST[live ? "live" : playing ? "playing" : "finished"],
    );
    // What is replaced within a moment need not be lossless, and WebP keeps transparency.
    const query = { ...look, frame, max_size, format: playing ? "webp" : "png" };
    const key = JSON.stringify([query, live && [job.preview_version, job.frames_done]]);
    this.#wanted = { id: job.id, query, live, key };
    this.#loading ??= this.#catchUp().finally(() => (this.#loading = null));
    return this.#loading;
  }

  async #catchUp() {
    while (this.#wanted.key !== this.#shown) {
      const [wish, began] = [this.#wanted, performance.now()];
      try {
        fill(this.node, await decoded(await this.#fetch(wish)));
        this.failure = null;
      } catch (error) {
        if (error.passing || this.signal.aborted) return;
        this.failure = error.status === 409 && wish.live ? null : capitalized(error.message);
      }
      this.#shown = wish.key;
      if (this.node.firstChild) this.viewer.say(this.failure);
      // The server also schedules the render, so a watcher takes at most half of its time.
      if (wish.live) await new Promise((resolve) => setTimeout(resolve, performance.now() - began));
    }
  }

  async #fetch({ id, query, live, key }) {
    if (this.#cache.has(key)) return this.#cache.get(key);
    const blob = await getBlob(`jobs/${id}/preview`, query, this.signal);
    if (live) return blob;
    this.#cache.set(key, blob);
    this.#cachedBytes += blob.size;
    for (const [oldest, { size }] of this.#cache) {
      if (this.#cachedBytes <= CACHE_BYTES) break;
      this.#cache.delete(oldest);
      this.#cachedBytes -= size;
    }
    return blob;
  }
}
