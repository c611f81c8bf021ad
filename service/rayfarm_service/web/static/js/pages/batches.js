import { call, get, post } from "../api.js";
import { setChildren, h, keyedList, renderIfChanged } from "../dom.js";
import {
  timeAgo,
  pluralize,
  hasEnded,
  formatDateTime,
  formatPercent,
  formatInteger,
} from "../format.js";
import { openDownloadDialog } from "../job/download.js";
import { poll } from "../polling.js";
import { thumbnail } from "../thumbnail.js";
import {
  openDialog,
  backLink,
  badge,
  button,
  emptyState,
  heading,
  iconButton,
  linkButton,
  loading,
  progressBar,
} from "../widgets.js";
import { rowCells, listHeader, jobList } from "./job-list.js";
import { pagination } from "./pagination.js";

const countsText = ({ counts, total }) =>
  `${formatInteger(counts.succeeded)} of ${formatInteger(total)} done` +
  (counts.failed ? ` · ${formatInteger(counts.failed)} failed` : "") +
  (counts.cancelled ? ` · ${formatInteger(counts.cancelled)} cancelled` : "");

function batchRow({ id }, signal) {
  const [image, text] = [thumbnail(signal), h(".contents")];
  let cover = null;
  return {
    node: h("a.row", { href: `#/batches/${id}` }, image.node, text),
    update(batch) {
      renderIfChanged(text, [batch, timeAgo(batch.created_at)], () =>
        rowCells(batch, pluralize(batch.total, "variant"), countsText(batch)),
      );
      if (!batch.counts.succeeded) return;
      cover ??= get(
        "jobs",
        { batch: id, status: "succeeded", order: "oldest", limit: 1 },
        signal,
      ).then(
        ({ items }) => image.update(items[0]),
        () => (cover = null),
      );
    },
  };
}

export function batchesPage(page) {
  const [rows, message, pages] = [
    h(".rows"),
    h("div", loading()),
    pagination(page, {}, () => refresh()),
  ];
  const showRows = keyedList(
    rows,
    (batch) => batch.id,
    (batch) => batchRow(batch, page.signal),
  );
  const none = emptyState(
    "layers",
    "No batches yet",
    "A batch renders many variants of one scene, such as every colour of a product. Drop a batch file as a new job, or send one to the API.",
    linkButton("See the API", null, "docs#submit_batch"),
  );
  const refresh = poll(page, async () => {
    const query = pages.query();
    const found = await get("batches", query, page.signal);
    if (query.cursor !== pages.query().cursor) return 0;
    showRows(found.items);
    pages.update(found);
    renderIfChanged(message, found.items.length > 0, () => !found.items.length && none);
    return 2000;
  });
  return h(
    ".page",
    heading("Batches", "Variants of one scene, followed as one"),
    h(".card.list", listHeader("Batch"), rows, message),
    pages.node,
  );
}

function batchActions(page, batch, refresh) {
  const [path, { counts }] = [`batches/${batch.id}`, batch];
  const send = (verb) => () => post(`${path}/${verb}`).then(refresh);
  const confirm = (verb, text, action) => () =>
    openDialog({
      title: `${verb} this batch?`,
      content: h("p", text),
      confirm: `${verb} batch`,
      kind: "danger",
      action,
    });
  const remove = () => call("DELETE", path).then(() => location.replace("#/batches"));
  const download = async () => {
    const { items } = await get("jobs", { batch: batch.id, limit: 1 });
    const { render } = await get(`jobs/${items[0].id}/scene`);
    openDownloadDialog(page.farm, path, { passes: render.passes });
  };
  return [
    counts.running + counts.queued > 0 && button("Pause", "pause", send("pause")),
    counts.paused > 0 && button("Resume", "play", send("resume")),
    counts.failed > 0 && button("Retry failed", "refresh", send("retry")),
    !hasEnded(batch) &&
      button("Cancel", "cancel", confirm("Cancel", "Its finished jobs are kept.", send("cancel"))),
    counts.succeeded > 0 && button("Download", "download", download, "primary"),
    iconButton(
      "Delete",
      "trash",
      confirm("Delete", "All its jobs and their images are deleted for good.", remove),
    ),
  ];
}

export function batchPage(page, id) {
  const [title, subtitle, actions, progress] = [
    h("span", "\u00a0"),
    h(".contents"),
    h(".contents"),
    h(".batch-progress"),
  ];
  const list = jobList(page, { batch: id, order: "oldest" }, async () => {
    const batch = await get(`batches/${id}`, {}, page.signal);
    page.setTitle(batch.name);
    renderIfChanged(title, batch.name, () => batch.name);
    renderIfChanged(subtitle, [batch.status, countsText(batch)], () => [
      badge(batch.status),
      [countsText(batch), batch.owner, formatDateTime(batch.created_at)].join(" · "),
    ]);
    renderIfChanged(actions, Object.values(batch.counts).map(Boolean), () =>
      batchActions(page, batch, list.refresh),
    );
    setChildren(
      progress,
      !hasEnded(batch) && [
        progressBar(batch.progress, batch.status),
        formatPercent(batch.progress),
      ],
    );
  });
  return h(
    ".page",
    backLink("Batches", "#/batches"),
    heading(title, subtitle, actions),
    progress,
    list.node,
  );
}
