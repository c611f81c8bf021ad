// One page of jobs, with search and filters. The server does all three, so the page's cost does
// not grow with the farm's history.

import { get, queryString } from "../api.js";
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
import { badge, emptyState, loading, progressBar } from "../widgets.js";
import { pagination } from "./pagination.js";

const STATUSES = ["running", "queued", "paused", "succeeded", "failed", "cancelled"];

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
];

function jobRow(job, signal) {
  const picture = thumbnail(signal);
  const text = h(".contents");
  return {
    node: h("a.row", { href: `#/jobs/${job.id}` }, picture.node, text),
    update(latest) {
      picture.update(latest);
      renderIfChanged(text, [latest.status, progressText(latest), timeAgo(latest.created_at)], () =>
        rowCells(latest, jobSummary(latest), progressText(latest)),
      );
    },
  };
}

/** `scope` is fixed in every request. `counts` fetches the number of jobs in each status. */
export function jobList(page, scope, counts) {
  const filter = { search: page.query.search, status: page.query.status, owner: page.query.owner };
  const pages = pagination(() => refresh());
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
    history.replaceState(null, "", `#${page.path}${queryString(filter)}`);
    pages.reset();
    refresh();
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

  const refresh = poll(page, async () => {
    const [found, count] = await Promise.all([
      get("jobs", { ...scope, ...filter, ...pages.query() }, page.signal),
      counts(),
    ]);
    showRows(found.items);
    pages.update(found);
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

  const owner =
    page.farm.admin && page.farm.needs_token && !scope.batch && searchInput("owner", "Owner");
  return {
    refresh,
    node: h(
      "section",
      h(
        ".filters",
        chips,
        owner,
        h(".search", icon("search"), searchInput("search", "Search by name or id")),
      ),
      h(".card.list", listHeader("Job"), rows, message),
      pages.node,
    ),
  };
}
