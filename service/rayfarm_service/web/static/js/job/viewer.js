// An image that can be zoomed and panned, by wheel, drag, pinch or keyboard.

import { setChildren, h, renderIfChanged } from "../dom.js";
import { button, iconButton } from "../widgets.js";

const MAX_SCALE = 32;
const PAN_STEP_PIXELS = 60;

export class Viewer {
  /** Has the size and position of the whole image. Its children are laid out in percent. */
  imageBox = h(".image-box");
  #message = h(".viewer-message", { role: "status" });
  #size = null;
  #view = { scale: 1, x: 0, y: 0 };
  #fitted = true;
  #pointers = new Map();
  #scale = button("", null, () => this.#zoom(1 / this.#view.scale), "quiet");

  /** `onChange` is called whenever the view has moved. */
  constructor(signal, onChange) {
    this.onChange = onChange;
    this.#scale.title = "Show at 100%";
    this.viewport = h(
      ".viewport",
      {
        tabindex: 0,
        role: "img",
        "aria-label": "The image. Plus and minus zoom, the arrow keys pan, and 0 fits.",
        onwheel: (event) => this.#wheel(event),
        onkeydown: (event) => this.#key(event),
        ondblclick: (event) => (this.#fitted ? this.#zoom(2, event) : this.fit()),
        onpointerdown: (event) => {
          this.viewport.setPointerCapture(event.pointerId);
          this.#pointers.set(event.pointerId, event);
        },
        onpointermove: (event) => this.#drag(event),
        onlostpointercapture: (event) => this.#pointers.delete(event.pointerId),
      },
      this.imageBox,
    );
    const zoomControls = h(
      ".zoom-controls",
      { "data-repeatable": true },
      iconButton("Zoom out", "minus", () => this.#zoom(1 / 1.5)),
      this.#scale,
      iconButton("Zoom in", "plus", () => this.#zoom(1.5)),
      iconButton("Fit", "fit", () => this.fit()),
    );
    this.node = h(".viewer", this.viewport, this.#message, zoomControls);
    const observer = new ResizeObserver(() => (this.#fitted ? this.fit() : this.#pan(0, 0)));
    observer.observe(this.viewport);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  setSize(width, height) {
    if (this.#size) return;
    this.#size = { width, height };
    this.node.style.setProperty("--aspect-ratio", width / height);
    this.fit();
  }

  setMessage(text, busy = false) {
    renderIfChanged(
      this.#message,
      [text, busy],
      () => text && h("span", busy && h(".spinner"), text),
    );
  }

  /** The `max_size` to request for this zoom: a power of two, so that the server can cache it. */
  requestSize({ width, height }, maxSize) {
    const side = Math.max(width, height);
    const scale = (this.#view.scale * this.#size.height) / height;
    const needed = Math.max(512, side * scale * devicePixelRatio);
    return Math.min(side, maxSize, 2 ** Math.ceil(Math.log2(needed)));
  }

  fit() {
    if (!this.#size) return;
    this.#view = { scale: this.#fittingScale(), x: 0, y: 0 };
    this.#fitted = true;
    this.#pan(0, 0);
  }

  #fittingScale() {
    const { clientWidth, clientHeight } = this.viewport;
    const margin = clientWidth > 600 ? 40 : 0;
    return (
      Math.min(
        (clientWidth - margin) / this.#size.width,
        (clientHeight - margin) / this.#size.height,
        MAX_SCALE,
      ) || 1
    );
  }

  /** The point under `pointer`, or else the centre, stays where it is. */
  #zoom(factor, pointer) {
    if (!this.#size) return;
    const { scale, x, y } = this.#view;
    const box = this.viewport.getBoundingClientRect();
    const atX = pointer ? pointer.clientX - box.x - box.width / 2 : 0;
    const atY = pointer ? pointer.clientY - box.y - box.height / 2 : 0;
    const to = Math.min(MAX_SCALE, Math.max(scale * factor, Math.min(1, this.#fittingScale())));
    this.#view = {
      scale: to,
      x: atX + ((x - atX) * to) / scale,
      y: atY + ((y - atY) * to) / scale,
    };
    this.#fitted = false;
    this.#pan(0, 0);
  }

  #pan(right, down) {
    if (!this.#size) return;
    const view = this.#view;
    const [width, height] = [this.#size.width * view.scale, this.#size.height * view.scale];
    const clamp = (offset, overflow) =>
      Math.max(-Math.abs(overflow) / 2, Math.min(Math.abs(overflow) / 2, offset));
    view.x = this.#fitted ? 0 : clamp(view.x + right, width - this.viewport.clientWidth);
    view.y = this.#fitted ? 0 : clamp(view.y + down, height - this.viewport.clientHeight);
    Object.assign(this.imageBox.style, {
      width: `${width}px`,
      height: `${height}px`,
      translate: `${view.x - width / 2}px ${view.y - height / 2}px`,
      imageRendering: view.scale >= 3 ? "pixelated" : "auto",
    });
    this.viewport.classList.toggle("zoomed", !this.#fitted);
    setChildren(this.#scale, `${Math.round(view.scale * 100)}%`);
    this.onChange();
  }

  #wheel(event) {
    event.preventDefault();
    this.#zoom(
      Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002)),
      event,
    );
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((each) => each !== event);
    if (!other) return this.#pan(event.clientX - before.clientX, event.clientY - before.clientY);
    const distance = (finger) =>
      Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
    this.#zoom(distance(event) / distance(before), other);
  }

  #key(event) {
    const action = {
      "+": () => this.#zoom(1.5),
      "=": () => this.#zoom(1.5),
      "-": () => this.#zoom(1 / 1.5),
      0: () => this.fit(),
      1: () => this.#zoom(1 / this.#view.scale),
      ArrowLeft: () => this.#pan(PAN_STEP_PIXELS, 0),
      ArrowRight: () => this.#pan(-PAN_STEP_PIXELS, 0),
      ArrowUp: () => this.#pan(0, PAN_STEP_PIXELS),
      ArrowDown: () => this.#pan(0, -PAN_STEP_PIXELS),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
