// The buttons and dialogs for a job's current status.

import { call, get, post } from "../api.js";
import { h } from "../dom.js";
import {
  formatInteger,
  hasAllSamples,
  hasEnded,
  hasImage,
  pluralize,
  renderedSamples,
} from "../format.js";
import { button, field, iconButton, notice, openDialog } from "../widgets.js";
import { openComparePicker } from "./compare-picker.js";
import { openDownloadDialog } from "./download.js";
import { openRerunDialog } from "./rerun.js";

const open = (job) => (location.hash = `/jobs/${job.id}`);

function openSamplesDialog(job, farm) {
  const { min, max } = job.samples_rendered;
  const asked = hasAllSamples(job) ? "" : `, of the ${formatInteger(job.samples)} asked for`;
  const noun = max === 1 ? "sample" : "samples";
  openDialog({
    title: "Add samples",
    content: [
      h(
        "p",
        `A new job carries on from this one’s ${renderedSamples(job)} ${noun}${asked}. Four times as many halve the noise.`,
      ),
      field(
        "Samples in all",
        h("input", {
          name: "samples",
          type: "number",
          required: true,
          min: Math.max(min + 1, max),
          // Frames that differ are brought level first.
          value: min < max ? max : Math.min(4 * max, farm.limits.max_samples),
        }),
      ),
    ],
    confirm: "Render",
    action: ({ samples }) => post(`jobs/${job.id}/extend`, { samples: Number(samples) }).then(open),
  });
}

/** Asks first if that leaves other frames almost unrendered. */
function finishNow(job, finish) {
  const unfinished = job.frames_total - job.frames_done;
  if (job.frames_total === 1 || (unfinished === 1 && job.current_frame !== null)) return finish();
  const outcome = job.parent
    ? "keep the samples that they have"
    : "get only 1 sample per pixel, which is almost pure noise";
  openDialog({
    title: "Finish this animation now?",
    content: [
      notice(
        "warning",
        `It has ${pluralize(unfinished, "frame")} to go. Frames that have not started ${outcome}.`,
      ),
      h(
        "p",
        "Add samples can complete them later. To keep only the finished frames, cancel the job instead.",
      ),
    ],
    confirm: "Finish anyway",
    kind: "danger",
    action: finish,
  });
}

const openPriorityDialog = (job, refresh) =>
  openDialog({
    title: "Priority",
    content: field(
      "From 0 to 100, higher first",
      h("input", {
        name: "priority",
        type: "number",
        required: true,
        min: 0,
        max: 100,
        value: job.priority,
      }),
    ),
    confirm: "Set priority",
    action: ({ priority }) =>
      call("PATCH", `jobs/${job.id}`, { body: { priority: Number(priority) } }).then(refresh),
  });

/** `view` returns the job, the frame and the display options that are on the screen now. */
export function jobActions(page, refresh, view) {
  const { job } = view();
  const path = `jobs/${job.id}`;
  const send = (verb) => () => post(`${path}/${verb}`).then(refresh);
  const confirm = (verb, text, action) => () =>
    openDialog({
      title: `${verb} this job?`,
      content: h("p", text),
      confirm: `${verb} job`,
      kind: "danger",
      action,
    });
  const remove = () => call("DELETE", path).then(() => location.replace("#/jobs"));
  const whileActive = () => [
    job.status === "paused"
      ? button("Resume", "play", send("resume"))
      : button("Pause", "pause", send("pause")),
    hasImage(job) &&
      !job.finish_requested &&
      button("Finish now", "check", () => finishNow(view().job, send("finish"))),
    button(
      "Cancel",
      "cancel",
      confirm("Cancel", "Finished frames are kept; the frame in progress is lost.", send("cancel")),
    ),
  ];
  const afterwards = () => [
    job.status === "succeeded" &&
      button("Add samples", "plus", () => openSamplesDialog(job, page.farm)),
    job.status === "failed" && button("Retry", "play", send("retry")),
    button("Run again", "refresh", () => post(`${path}/rerun`).then(open)),
    job.frames_total > 1 &&
      job.frames_done > 0 &&
      button("Rerun frames", "layers", () => openRerunDialog(job, view().frame, open)),
  ];
  const download = async () => {
    const { render } = view().scene ?? (await get(`${path}/scene`));
    openDownloadDialog(page.farm, path, { ...view(), passes: render.passes });
  };
  return [
    hasEnded(job) ? afterwards() : whileActive(),
    (job.frames_done > 0 || !hasEnded(job)) &&
      button("Compare", "compare", () => openComparePicker(job, page.signal)),
    hasImage(job) &&
      button("Download", "download", download, job.frames_done ? "primary" : "plain"),
    !hasEnded(job) &&
      iconButton("Change the priority", "sort", () => openPriorityDialog(view().job, refresh)),
    iconButton("Edit a copy", "edit", () => (location.hash = `/new?from=${job.id}`)),
    iconButton(
      "Delete",
      "trash",
      confirm("Delete", "Its images and its log are deleted for good.", remove),
    ),
  ];
}
