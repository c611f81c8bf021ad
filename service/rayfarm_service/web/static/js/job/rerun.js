// The dialog that renders some frames of an animation again.

import { post } from "../api.js";
import { h } from "../dom.js";
import { field, openDialog } from "../widgets.js";

const MAX_FRAMES = 1e6;

/** Reads a list such as "1, 31, 40-55". */
function parseFrames(text) {
  return text.split(",").flatMap((part) => {
    const [, first, last = first] = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(part) ?? [];
    if (!(Number(first) <= Number(last) && last < MAX_FRAMES))
      throw new Error("Frames are a list such as 1, 31, 40-55.");
    return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
  });
}

/** Reads lines of PATH=VALUE, as `--set` does: a value is JSON, or else a string. */
function parseChanges(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const [, path, value] = /^\s*([^=]+?)\s*=\s*(.*?)\s*$/.exec(line) ?? [];
      if (!path) throw new Error(`A change is PATH=VALUE, and not ${line}`);
      try {
        return [path, JSON.parse(value)];
      } catch {
        return [path, value];
      }
    }),
  );
}

export const openRerunDialog = (job, frame, onSubmitted) =>
  openDialog({
    title: "Rerun frames",
    content: [
      h("p", "A new job renders these frames, and takes the others from this one."),
      field("Frames, such as 7, 40-55", h("input", { name: "frames", required: true, value: frame })),
      field(
        "Changes to the scene, one a line",
        h("textarea", {
          name: "changes",
          rows: 3,
          spellcheck: "false",
          placeholder: "render.samples=1024\nrender.seed=2",
        }),
      ),
    ],
    confirm: "Render",
    action: async ({ frames, changes }) => {
      const body = { frames: parseFrames(frames), set: parseChanges(changes) };
      onSubmitted(await post(`jobs/${job.id}/rerun`, body));
    },
  });
