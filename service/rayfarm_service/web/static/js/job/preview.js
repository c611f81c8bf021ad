// One job's image in a viewer. One request is in flight at a time; only the latest is queued.

import { getBlob } from "../api.js";
import { setChildren, h } from "../dom.js";
import { capitalize, hasEnded, hasImage, hasLostImage } from "../format.js";
import { decodeImage } from "../thumbnail.js";

const MAX_SIZE = { live: 2048, finished: 8192, playing: 1024 };
const CACHE_BYTES = 256e6; // Of finished frames, so that playback loops without the server.

export class Preview {
  node = h(".preview");
  failure = null;
  #requested = { key: "none" };
  #shown = "none";
  #loading = null;
  #cache = new Map();
  #cachedBytes = 0;

  constructor(viewer, signal) {
    Object.assign(this, { viewer, signal });
  }

  /** Resolves when the image is on the screen. A null `frame` lets the server choose. */
  show(job, display, { frame = null, playing = false } = {}) {
    this.node.style.setProperty("--image-aspect-ratio", job.width / job.height);
    const live = !hasEnded(job) && frame === null;
    const max_size = this.viewer.requestSize(
      job,
      MAX_SIZE[live ? "live" : playing ? "playing" : "finished"],
    );
    // Playback can be lossy, and WebP keeps transparency.
    const query = { ...display, frame, max_size, format: playing ? "webp" : "png" };
    const key = JSON.stringify([query, live && [job.preview_version, job.frames_done]]);
    if (hasLostImage(job)) this.#requested = { key: "none" };
    else if (hasImage(job)) this.#requested = { id: job.id, query, live, key };
    if (this.#requested.key !== this.#shown)
      this.#loading ??= this.#loadLatest().finally(() => (this.#loading = null));
    return this.#loading;
  }

  async #loadLatest() {
    while (this.#requested.key !== this.#shown) {
      const [request, startTime] = [this.#requested, performance.now()];
      try {
        setChildren(this.node, request.query && (await decodeImage(await this.#fetch(request))));
        this.failure = null;
      } catch (error) {
        if (error.isTransient || this.signal.aborted) return;
        this.failure = error.status === 409 && request.live ? null : capitalize(error.message);
        if (this.failure) setChildren(this.node); // The last image is not the one asked for.
      }
      this.#shown = request.key;
      if (this.node.firstChild || this.failure) this.viewer.setMessage(this.failure);
      // Wait as long as the request took, to leave the server half its time for scheduling.
      if (request.live)
        await new Promise((resolve) => setTimeout(resolve, performance.now() - startTime));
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
