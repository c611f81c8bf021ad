// The dialog that chooses a second job to compare with.

import { get } from "../api.js";
import { debounce, h, setChildren } from "../dom.js";
import { hasImage, jobSummary, timeAgo } from "../format.js";
import { thumbnail } from "../thumbnail.js";
import { field, loading, notice, openDialog } from "../widgets.js";

const STATUSES = ["succeeded", "running", "paused"];

export function openComparePicker(job, signal) {
  const list = h(".job-picker", loading());

  function row(other) {
    const image = thumbnail(signal);
    image.update(other);
    const text = h(
      ".item-title",
      h("strong", other.name),
      h("span.muted", `${jobSummary(other)} · ${timeAgo(other.created_at)}`),
    );
    return h("a", { href: `#/compare/${job.id}/${other.id}` }, image.node, text);
  }

  /** Lists the matches of the current text, and returns the first one's link. */
  async function find() {
    const search = input.value;
    try {
      const { items } = await get("jobs", { search, status: STATUSES, limit: 20 }, signal);
      if (search !== input.value) return;
      const rows = items.filter((other) => other.id !== job.id && hasImage(other)).map(row);
      setChildren(list, rows.length ? rows : h("p.muted", "No other job with an image was found."));
      return rows[0];
    } catch (error) {
      setChildren(list, notice("error", error.message));
    }
  }

  async function openFirstMatch(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const link = await find();
    if (dialog.open) link?.click();
  }

  const input = h("input", {
    type: "search",
    oninput: debounce(find, 200),
    onkeydown: openFirstMatch,
  });
  const dialog = openDialog({
    title: "Compare with",
    content: [field("Search by name or id", input), list],
  });
  find();
}
