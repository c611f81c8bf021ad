// One page of jobs, with search and filters. The server does all three, so the page's cost does
// not grow with the farm's history.

import { get } from "../api.js";
import { debounce, setChildren, h, keyedList, renderIfChanged } from "../dom.js";
import {
  timeAgo,
  formatCompact,
  hasEnded,
  label,
  formatDateTime,
  jobSummary,
  progressText,
} from "../format.js";
import { icon } from "../icons.js";
import { poll } from "../polling.js";
import { thumbnail } from "../thumbnail.js";
import { badge, button, emptyState, loading, progressBar, select } from "../widgets.js";
import { openDeletionDialog } from "./deletion.js";
import { pagination } from "./pagination.js";

const STATUSES = ["running", "queued", "paused", "succeeded", "failed", "cancelled"];

const AGES = { 1: "Over a day old", 7: "Over a week old", 30: "Over 30 days old" };

const daysAgo = (days) => new Date(Date.now() - days * 86400e3).toISOString();

export const total = (counts) => STATUSES.reduce((sum, status) => sum + counts[status], 0);

export const listHeader = (first) =>
  h(
    ".row.list-header",
    { "aria-hidden": "true" },
    [first, "Status", "Progress", "Owner", "Submitted"].map((name) => h("span", name)),
  );

/** The cells that job and batch rows share. */
export const rowCells = (item, summary, progress) => [
  h(".item-title", h("strong", { title: item.name }, item.name), h("span.muted", summary)),
  h(".item-status", badge(item.status)),
  h(
    ".item-progress",
    !hasEnded(item) && progressBar(item.progress, item.status),
    h("span.muted", { title: progress }, progress),
  ),
  h(".owner.muted", item.owner),
  h(
    "time.muted",
    { datetime: item.created_at, title: formatDateTime(item.created_at) },
    timeAgo(item.created_at),
  ),
  item.error && h(".row-note.error", item.error),
  item.waiting && item.status !== "paused" && h(".row-note.muted", item.waiting),
];

function jobRow(job, signal) {
  const image = thumbnail(signal);
  const text = h(".contents");
  return {
    node: h("a.row", { href: `#/jobs/${job.id}` }, image.node, text),
    update(latest) {
      image.update(latest);
      const texts = [jobSummary(latest), progressText(latest)];
      const state = [
        latest.status,
        latest.error,
        latest.waiting,
        timeAgo(latest.created_at),
        texts,
      ];
      renderIfChanged(text, state, () => rowCells(latest, ...texts));
    },
  };
}

/** `scope` is fixed in every request. `onPoll` updates the rest of the page. */
export function jobList(page, scope, onPoll) {
  const hasOwnerFilter = page.farm.admin && page.farm.needs_token && !scope.batch;
  // The address may hold anything, but only a filter that the page shows may apply.
  const filter = {
    search: page.query.search,
    status: STATUSES.find((status) => status === page.query.status),
    owner: hasOwnerFilter ? page.query.owner : undefined,
    age: Object.keys(AGES).find((days) => days === page.query.age && !scope.batch),
  };
  const pages = pagination(page, filter, () => refresh());
  const [rows, chips, message] = [
    h(".rows"),
    h(".chips", { role: "group", "aria-label": "Status" }),
    h("div", loading()),
  ];
  const showRows = keyedList(
    rows,
    (job) => job.id,
    (job) => jobRow(job, page.signal),
  );

  function change(values) {
    if (page.signal.aborted) return;
    Object.assign(filter, values);
    pages.reset();
  }

  function searchInput(name, text) {
    const oninput = debounce(() => change({ [name]: input.value.trim() }), 200);
    const input = h("input", {
      type: "search",
      placeholder: text,
      "aria-label": text,
      value: filter[name],
      maxlength: 200,
      oninput,
    });
    return input;
  }

  const chip = (status, count) =>
    h(
      "button.chip",
      { "aria-pressed": String(status === filter.status), onclick: () => change({ status }) },
      status ? label(status) : "All",
      h("span", formatCompact(count)),
    );

  /** Turns the address's filters into the API's. */
  const apiQuery = ({ age, ...others }) => ({ ...scope, ...others, until: age && daysAgo(age) });
  const ages = select({ "aria-label": "Age", onchange: () => change({ age: ages.value }) }, [
    ["", "Any age"],
    ...Object.entries(AGES),
  ]);
  ages.value = filter.age ?? "";
  const deleteButton = button("Delete these", "trash", () =>
    openDeletionDialog({
      path: "jobs",
      // Jobs that arrive while the dialog is open were not counted, so they stay.
      query: { ...apiQuery(filter), until: daysAgo(filter.age || 0) },
      noun: "job",
      text: filter.status
        ? "Their images and logs are deleted for good."
        : "Only jobs that have ended are deleted, with their images and logs.",
      onDeleted: refresh,
    }),
  );
  deleteButton.hidden = true;

  const refresh = poll(page, async () => {
    const query = pages.query();
    const [found] = await Promise.all([
      get("jobs", { ...apiQuery(query), counts: true }, page.signal),
      onPoll(),
    ]);
    if (JSON.stringify(query) !== JSON.stringify(pages.query())) return 0;
    const count = found.counts;
    showRows(found.items);
    pages.update(found);
    deleteButton.hidden = !(found.items.length && Object.values(filter).some(Boolean));
    renderIfChanged(chips, [count, filter.status], () => [
      chip(undefined, total(count)),
      STATUSES.filter((each) => count[each] || each === filter.status).map((each) =>
        chip(each, count[each]),
      ),
    ]);
    setChildren(
      message,
      !found.items.length && emptyState("search", "No jobs match", "Try another search or filter."),
    );
    return count.running + count.queued ? 1000 : 3000;
  });

  return {
    refresh,
    node: h(
      "section",
      h(
        ".filters",
        chips,
        deleteButton,
        !scope.batch && ages,
        hasOwnerFilter && searchInput("owner", "Owner"),
        h(".search", icon("search"), searchInput("search", "Search by name or id")),
      ),
      h(".card.list", listHeader("Job"), rows, message),
      pages.node,
    ),
  };
}
