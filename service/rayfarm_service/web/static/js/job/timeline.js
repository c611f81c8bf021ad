// The scrubber, over the frames that are finished in one job, or in both of two.

import { get } from "../api.js";
import { setChildren, h } from "../dom.js";
import { hasEnded, formatInteger } from "../format.js";
import { icon } from "../icons.js";
import { button } from "../widgets.js";

export class Timeline {
  /** The chosen frame; null follows the render. */
  frame = null;
  playing = false;
  fps = 24;
  #frames = [];
  #framesById = new Map();
  #job = null;
  #run = 0;
  #toggle = h("button.button.square", { onclick: () => this.#play(!this.playing) });
  #slider = h("input", {
    type: "range",
    min: 0,
    value: 0,
    "aria-label": "Frame",
    oninput: () => this.#choose(this.#frames[this.#slider.value]),
  });
  #readout = h("span.readout");
  #live = button("Live", null, () => this.#choose(null));
  node = h(
    ".toolbar.timeline",
    { hidden: true },
    this.#toggle,
    this.#slider,
    this.#readout,
    this.#live,
  );

  /** `onChange` shows `frame`, and resolves when it has. `canFollow` offers the live frame. */
  constructor(signal, onChange, { canFollow = true } = {}) {
    Object.assign(this, { signal, onChange, canFollow });
  }

  get latest() {
    return this.#frames.at(-1) ?? null;
  }

  async update(...jobs) {
    const animations = jobs.filter((job) => job.frames_total > 1);
    if (!animations.length) return;
    const [first, ...others] = await Promise.all(
      animations.map((job) => this.#finishedFrames(job)),
    );
    const otherSets = others.map((frames) => new Set(frames));
    this.#frames = first.filter((number) => otherSets.every((frames) => frames.has(number)));
    this.#job = animations[0];
    if (hasEnded(this.#job) || !this.canFollow) this.frame ??= this.#frames[0] ?? null;
    this.#draw();
  }

  async #finishedFrames(job) {
    let frames = this.#framesById.get(job.id) ?? [];
    // Frames finish out of order, so the list is read again from before its first gap.
    if (job.frames_done > frames.length) {
      const gap = frames.findIndex((number, index) => number !== frames[0] + index);
      frames = await this.#listAfter(job, frames.slice(0, gap < 0 ? undefined : gap));
      if (frames.length < job.frames_done) frames = await this.#listAfter(job, []);
    }
    this.#framesById.set(job.id, frames);
    return frames;
  }

  async #listAfter(job, known) {
    let [frames, cursor] = [known, known.at(-1)];
    do {
      const found = await get(`jobs/${job.id}/frames`, { cursor }, this.signal);
      frames = frames.concat(found.items.map((item) => item.frame));
      cursor = found.next_cursor;
    } while (cursor);
    return frames;
  }

  #choose(frame) {
    this.frame = frame;
    this.#play(false);
  }

  async #play(playing) {
    const run = ++this.#run;
    this.playing = playing;
    do {
      if (playing)
        this.frame = this.#frames[(this.#frames.indexOf(this.frame) + 1) % this.#frames.length];
      this.#draw();
      await Promise.all([
        this.onChange(),
        new Promise((resolve) => setTimeout(resolve, 1000 / this.fps)),
      ]);
    } while (playing && run === this.#run && !this.signal.aborted);
  }

  #draw() {
    const [job, count, name] = [
      this.#job,
      this.#frames.length,
      this.playing ? "Stop playback" : "Play",
    ];
    const number = this.frame ?? job.current_frame;
    this.node.hidden = false;
    if (this.#toggle.ariaLabel !== name)
      setChildren(this.#toggle, icon(this.playing ? "pause" : "play")).ariaLabel = name;
    this.#toggle.disabled = this.#slider.disabled = count < 2;
    this.#slider.max = Math.max(count - 1, 0);
    this.#slider.value = this.frame === null ? count : this.#frames.indexOf(this.frame);
    this.#slider.ariaValueText = `Frame ${number}`;
    this.#live.hidden = hasEnded(job) || !this.canFollow;
    this.#live.ariaPressed = String(this.frame === null);
    setChildren(
      this.#readout,
      number !== null && `Frame ${number} · `,
      this.#framesById.size > 1
        ? `${formatInteger(count)} in both jobs`
        : `${formatInteger(count)} of ${formatInteger(job.frames_total)} done`,
    );
  }
}
