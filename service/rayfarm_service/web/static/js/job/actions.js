// The buttons and dialogs for a job's current status.

import { call, get, post } from "../api.js";
import { debounce, setChildren, h } from "../dom.js";
import { timeAgo, pluralize, hasEnded, jobSummary } from "../format.js";
import { thumbnail } from "../thumbnail.js";
import { openDialog, button, field, iconButton, loading, notice } from "../widgets.js";
import { openDownloadDialog } from "./download.js";

const open = (job) => (location.hash = `/jobs/${job.id}`);

const openSamplesDialog = (job) =>
  openDialog({
    title: "Add samples",
    content: [
      h(
        "p",
        `A new job carries on from this one’s ${pluralize(job.samples, "sample")}. Four times as many halve the noise.`,
      ),
      field(
        "Samples in all",
        h("input", {
          name: "samples",
          type: "number",
          required: true,
          min: 1,
          value: job.samples * 4,
        }),
      ),
    ],
    confirm: "Render",
    action: ({ samples }) => post(`jobs/${job.id}/extend`, { samples: Number(samples) }).then(open),
  });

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

function openComparePicker(job, signal) {
  const list = h(".job-picker", loading());
  const pick = (other) => {
    const picture = thumbnail(signal);
    picture.update(other);
    const text = h(
      ".item-title",
      h("strong", other.name),
      h("span.muted", `${jobSummary(other)} · ${timeAgo(other.created_at)}`),
    );
    return h("a", { href: `#/compare/${job.id}/${other.id}` }, picture.node, text);
  };
  async function find() {
    const search = input.value;
    try {
      const { items } = await get(
        "jobs",
        { search, status: ["succeeded", "running"], limit: 20 },
        signal,
      );
      const others = items.filter((other) => other.id !== job.id);
      if (search === input.value)
        setChildren(
          list,
          others.length ? others.map(pick) : h("p.muted", "No other job with an image was found."),
        );
    } catch (error) {
      setChildren(list, notice("error", error.message));
    }
  }
  const input = h("input", { type: "search", oninput: debounce(find, 200) });
  openDialog({
    title: "Compare with",
    content: [field("Search by name or id", input), list],
    action: () => list.querySelector("a")?.click(),
  });
  find();
}

/** `view` returns the frame and the display options on the screen. */
export function jobActions(page, job, refresh, view) {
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
  const remove = () => call("DELETE", path).then(() => (location.hash = "/jobs"));
  const whileActive = () => [
    job.status === "paused"
      ? button("Resume", "play", send("resume"))
      : button("Pause", "pause", send("pause")),
    job.status === "running" && button("Finish now", "check", send("finish")),
    button(
      "Cancel",
      "cancel",
      confirm("Cancel", "Finished frames are kept; the frame in progress is lost.", send("cancel")),
    ),
  ];
  const afterwards = () => [
    job.status === "succeeded" && button("Add samples", "plus", () => openSamplesDialog(job)),
    button("Run again", "refresh", () => post(`${path}/rerun`).then(open)),
  ];
  return [
    hasEnded(job) ? afterwards() : whileActive(),
    (job.frames_done > 0 || !hasEnded(job)) &&
      button("Compare", "compare", () => openComparePicker(job, page.signal)),
    job.frames_done > 0 &&
      button(
        "Download",
        "download",
        () => openDownloadDialog(page.farm, path, { job, ...view() }),
        "primary",
      ),
    !hasEnded(job) &&
      iconButton("Change the priority", "sort", () => openPriorityDialog(job, refresh)),
    iconButton("Edit a copy", "edit", () => (location.hash = `/new?from=${job.id}`)),
    iconButton(
      "Delete",
      "trash",
      confirm("Delete", "Its images and its log are deleted for good.", remove),
    ),
  ];
}
