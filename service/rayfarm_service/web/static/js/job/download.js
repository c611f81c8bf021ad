import { h, setChildren } from "../dom.js";
import { formatBytes, formatInteger, hasEnded } from "../format.js";
import { readManifest, saveFile } from "../save-file.js";
import { field, openDialog, optionElements, select } from "../widgets.js";

const FORMATS = [
  ["png", "PNG"],
  ["png 16", "PNG, 16 bits"],
  ["jpg", "JPEG"],
  ["webp", "WebP"],
  ["tiff 16", "TIFF, 16 bits"],
  ["exr", "OpenEXR: linear, with every pass"],
  ["npz", "NumPy arrays: linear, with every pass"],
];
const VIDEO_FORMATS = [
  ["mp4", "MP4"],
  ["webp", "Animated WebP, with alpha"],
  ["webm", "WebM, with alpha"],
  ["mov", "ProRes 4444, with alpha"],
];
const COLOR_SPACES = [
  ["", "Linear Rec.709 (sRGB)"],
  ...["ACEScg", "ACES2065-1", "Linear Rec.2020", "Linear P3-D65"].map((name) => [name, name]),
];
// Passes whose own values a PNG can hold.
const RAW_FORMATS = [
  ["png 8 object_id", "Object masks: indexed PNG"],
  ["png 16 object_id", "Object masks: 16-bit PNG"],
  ["png 8 class_id", "Class masks: indexed PNG"],
  ["png 16 depth", "Depth: 16-bit PNG, in thousandths of a unit"],
  ["png 16 distance", "Distance: 16-bit PNG, in thousandths of a unit"],
];
const LINEAR_FORMATS = ["exr", "npz"];
const PREVIEW_FORMATS = ["png", "jpg", "webp"];
const MAX_PREVIEW_SIZE = 8192;
const MAX_LISTED_MISSING = 3;

/** Lists what can be downloaded now, as [route, text] pairs. */
function downloadRoutes(farm, job, frame, passes) {
  const annotations = passes.includes("object_id") && ["annotations", "COCO annotations (JSON)"];
  const archive = ["archive", "Every finished frame, as a tar"];
  if (!job) return [archive, annotations].filter(Boolean);
  const isAnimation = job.frames_total > 1;
  const hasVideo = isAnimation && job.status === "succeeded" && farm.extras.includes("video");
  return [
    job.frames_done > 0 && ["image", `Frame ${frame}`],
    job.frames_done > 0 && isAnimation && archive,
    hasVideo && ["video", "A video"],
    job.frames_done > 0 && annotations,
    !hasEnded(job) && job.current_frame !== null && ["preview", "The unfinished image"],
  ].filter(Boolean);
}

async function requireCompleteArchive(tar) {
  const { missing } = await readManifest(tar);
  if (!missing.length) return;
  const listed = missing.slice(0, MAX_LISTED_MISSING).map((each) => `${each.name}: ${each.reason}`);
  const more = missing.length - listed.length;
  if (more) listed.push(`Its manifest.json lists ${formatInteger(more)} more.`);
  throw new Error(["The archive was saved, but it is incomplete.", ...listed].join("\n"));
}

/** The last argument has the scene's passes and, but for a batch, what is on screen. */
export function openDownloadDialog(farm, path, { passes, job, frame, display = {} }) {
  const routes = downloadRoutes(farm, job, frame, passes);
  const route = select({ onchange: offerFormats }, routes);
  const formats = select({ onchange: offerColorSpaces }, []);
  const colorSpace = select({}, COLOR_SPACES);
  const colorSpaceField = field("Colour space", colorSpace);
  const [note, progress] = [h("p.muted"), h("p.muted", { role: "status" })];

  function offerFormats() {
    const isPreview = route.value === "preview";
    const isAnnotations = route.value === "annotations";
    const raw = RAW_FORMATS.filter(([format]) => passes.includes(format.split(" ")[2]));
    const stills = isAnnotations ? FORMATS : [...FORMATS, ...raw];
    const all = route.value === "video" ? VIDEO_FORMATS : stills;
    const offered = all.filter(([format]) => !isPreview || PREVIEW_FORMATS.includes(format));
    const chosen = offered.find(([format]) => format === formats.value) ?? offered[0];
    setChildren(formats, optionElements(offered)).value = chosen[0];
    offerColorSpaces();
    if (isAnnotations)
      return setChildren(note, "It names the images as a tar of this format does.");
    setChildren(
      note,
      isPreview && "This is the unfinished image. For the other formats, use Finish now first. ",
      job
        ? "Pictures are as you see them. Linear formats get only the lights and white balance."
        : "Every finished frame, in one tar.",
    );
  }

  function offerColorSpaces() {
    const isLinear = LINEAR_FORMATS.includes(formats.value) && route.value !== "annotations";
    colorSpaceField.hidden = !(isLinear && farm.extras.includes("ocio"));
  }

  function query() {
    const { denoised, lights, white_balance } = display;
    const linear = { denoised, lights, white_balance, color_space: colorSpace.value };
    const [format, bit_depth, pass] = formats.value.split(" ");
    if (route.value === "annotations") return { format };
    const shown = LINEAR_FORMATS.includes(format) ? linear : display;
    return {
      ...(pass ? { pass, raw: true } : shown),
      format,
      bit_depth,
      frame: route.value === "image" ? frame : null,
      max_size: route.value === "preview" ? MAX_PREVIEW_SIZE : null,
    };
  }

  async function save() {
    const isArchive = route.value === "archive";
    try {
      const file = await saveFile(`${path}/${route.value}`, query(), (size) =>
        setChildren(progress, `${formatBytes(size)} received`),
      );
      if (file && isArchive) await requireCompleteArchive(file);
    } finally {
      setChildren(progress);
    }
  }

  offerFormats();
  openDialog({
    title: "Download",
    content: [
      (job?.frames_total > 1 || passes.includes("object_id")) && field("What", route),
      field("Format", formats),
      colorSpaceField,
      note,
      progress,
    ],
    confirm: "Save",
    action: save,
  });
}
