import { download } from "../api.js";
import { h } from "../dom.js";
import { ask, field, select } from "../widgets.js";

const FORMATS = [
  ["png", "PNG"],
  ["png 16", "PNG, 16 bits"],
  ["jpg", "JPEG"],
  ["webp", "WebP"],
  ["tiff 16", "TIFF, 16 bits"],
  ["exr", "OpenEXR: linear, with every pass"],
  ["npz", "NumPy arrays: linear, with every pass"],
];
const LINEAR = ["exr", "npz"];

/** `view` has the job, the frame and the look on the screen. A batch has none. */
export function askToDownload(farm, path, { job, frame, look = {} } = {}) {
  const animated = job?.frames_total > 1;
  const parts = [
    job && ["image", `Frame ${frame}`],
    ["archive", "Every finished frame, as a tar"],
    job?.status === "succeeded" && farm.extras.includes("video") && ["video", "A video (MP4)"],
  ].filter(Boolean);
  const part = select({ onchange: () => (formats.disabled = part.value === "video") }, parts);
  const formats = select({}, FORMATS);
  ask({
    title: "Download",
    content: [
      animated && field("What", part),
      field("Format", formats),
      h(
        "p.muted",
        job
          ? "Pictures get the exposure, tone mapping and pass that you are looking at."
          : "Every finished frame, in one tar.",
      ),
    ],
    confirm: "Save",
    action() {
      if (part.value === "video") return download(`${path}/video`, look);
      const [format, bit_depth] = formats.value.split(" ");
      const developing = LINEAR.includes(format) ? { denoised: look.denoised } : look;
      return download(`${path}/${part.value}`, {
        ...developing,
        format,
        bit_depth,
        frame: part.value === "image" ? frame : null,
      });
    },
  });
}
