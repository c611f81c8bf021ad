import { getBlob } from "./api.js";
import { setChildren, h } from "./dom.js";
import { hasEnded, hasImage, hasLostImage } from "./format.js";
import { icon } from "./icons.js";

const MIN_REFRESH_MILLISECONDS = 3000; // Limits the server's encoding for running jobs.

/** Resolves once the image can be painted, so that swapping it in does not flicker. */
export async function decodeImage(blob) {
  const image = h("img", { alt: "", draggable: "false", src: URL.createObjectURL(blob) });
  try {
    await image.decode();
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return image;
}

/** A job's thumbnail. It is fetched only while it is on the screen. */
export function thumbnail(signal) {
  const node = h(".thumbnail", icon("image"));
  let [job, visible, busy, shownVersion, notBefore] = [null, false, false, null, 0];

  async function load() {
    if (job && hasLostImage(job) && node.querySelector("img")) setChildren(node, icon("image"));
    if (!job || !visible || busy || !hasImage(job)) return;
    const version = `${job.status} ${job.preview_version}`;
    if (version === shownVersion || (!hasEnded(job) && Date.now() < notBefore)) return;
    [busy, notBefore] = [true, Date.now() + MIN_REFRESH_MILLISECONDS];
    try {
      setChildren(node, await decodeImage(await getBlob(`jobs/${job.id}/thumbnail`, {}, signal)));
      shownVersion = version;
    } catch (error) {
      if (!error.isTransient) shownVersion = version; // Give up: the row works without it.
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
