import { download } from "../api.js";
import { h } from "../dom.js";
import { openDialog, field, select } from "../widgets.js";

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

/** The last argument has the job, frame and display options on screen. A batch omits it. */
export function openDownloadDialog(farm, path, { job, frame, display = {} } = {}) {
  const animated = job?.frames_total > 1;
  const parts = [
    job && ["image", `Frame ${frame}`],
    ["archive", "Every finished frame, as a tar"],
    job?.status === "succeeded" && farm.extras.includes("video") && ["video", "A video (MP4)"],
  ].filter(Boolean);
  const part = select({ onchange: () => (formats.disabled = part.value === "video") }, parts);
  const formats = select({}, FORMATS);
  openDialog({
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
      if (part.value === "video") return download(`${path}/video`, display);
      const [format, bit_depth] = formats.value.split(" ");
      const options = LINEAR.includes(format) ? { denoised: display.denoised } : display;
      return download(`${path}/${part.value}`, {
        ...options,
        format,
        bit_depth,
        frame: part.value === "image" ? frame : null,
      });
    },
  });
}
