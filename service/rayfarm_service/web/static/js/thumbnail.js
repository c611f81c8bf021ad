import { getBlob } from "./api.js";
import { fill, h } from "./dom.js";
import { hasEnded, hasPicture } from "./format.js";
import { icon } from "./icons.js";

const LIVE_MILLISECONDS = 3000; // A list of running jobs must not keep the server developing.

/** Resolves once the picture can be painted, so that swapping it in does not flicker. */
export async function decoded(blob) {
  const image = h("img", { alt: "", draggable: "false", src: URL.createObjectURL(blob) });
  try {
    await image.decode();
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return image;
}

/** A job's small picture. It is fetched only while it is on the screen. */
export function thumbnail(signal) {
  const node = h(".thumbnail", icon("image"));
  let [job, visible, busy, shown, notBefore] = [null, false, false, null, 0];

  async function load() {
    if (!job || !visible || busy || !hasPicture(job)) return;
    if (hasEnded(job) && !job.frames_done) return;
    const version = `${job.status} ${job.preview_version}`;
    if (version === shown || (!hasEnded(job) && Date.now() < notBefore)) return;
    [busy, notBefore] = [true, Date.now() + LIVE_MILLISECONDS];
    try {
      fill(node, await decoded(await getBlob(`jobs/${job.id}/thumbnail`, {}, signal)));
      shown = version;
    } catch (error) {
      if (!error.passing) shown = version; // The row is of use without its picture.
    }
    busy = false;
  }

  const observer = new IntersectionObserver((entries) => {
    visible = entries.at(-1).isIntersecting;
    load();
  });
  observer.observe(node);
  signal.addEventListener("abort", () => observer.disconnect());
  return {
    node,
    update(latest) {
      job = latest;
      load();
    },
  };
}
