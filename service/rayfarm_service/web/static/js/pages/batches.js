import { call, get, post } from "../api.js";
import { fill, h, keyedRows, redraw } from "../dom.js";
import { ago, counted, hasEnded, moment, percent, whole } from "../format.js";
import { askToDownload } from "../job/download.js";
import { poll } from "../polling.js";
import { thumbnail } from "../thumbnail.js";
import {
  ask,
  backLink,
  badge,
  button,
  emptyState,
  heading,
  iconButton,
  linkButton,
  loading,
  meter,
} from "../widgets.js";
import { cells, columns, jobList } from "./joblist.js";
import { pager } from "./paging.js";

const tally = ({ counts, total }) =>
  `${whole(counts.succeeded)} of ${whole(total)} done` +
  (counts.failed ? ` · ${whole(counts.failed)} failed` : "");

function batchRow({ id }, signal) {
  const [picture, text] = [thumbnail(signal), h(".cells")];
  let cover = null;
  return {
    node: h("a.row", { href: `#/batches/${id}` }, picture.node, text),
    update(batch) {
      redraw(text, [batch, ago(batch.created_at)], () =>
        cells(batch, counted(batch.total, "variant"), tally(batch)),
      );
      if (!batch.counts.succeeded) return;
      cover ??= get(
        "jobs",
        { batch: id, status: "succeeded", order: "oldest", limit: 1 },
        signal,
      ).then(
        ({ items }) => picture.update(items[0]),
        () => (cover = null),
      );
    },
  };
}

export function batchesPage(page) {
  const [rows, message, pages] = [h(".rows"), h("div", loading()), pager(() => refresh())];
  const showRows = keyedRows(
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
    const found = await get("batches", pages.query(), page.signal);
    showRows(found.items);
    pages.update(found);
    redraw(message, found.items.length > 0, () => !found.items.length && none);
    return 2000;
  });
  return h(
    ".page",
    heading("Batches", "Variants of one scene, followed as one"),
    h(".card.list", columns("Batch"), rows, message),
    pages.node,
  );
}

function controls(page, batch, refresh) {
  const [path, { counts }] = [`batches/${batch.id}`, batch];
  const send = (verb) => () => post(`${path}/${verb}`).then(refresh);
  const confirm = (verb, text, action) => () =>
    ask({
      title: `${verb} this batch?`,
      content: h("p", text),
      confirm: `${verb} batch`,
      kind: "danger",
      action,
    });
  const remove = () => call("DELETE", path).then(() => (location.hash = "/batches"));
  return [
    counts.running + counts.queued > 0 && button("Pause", "pause", send("pause")),
    counts.paused > 0 && button("Resume", "play", send("resume")),
    counts.failed > 0 && button("Retry failed", "again", send("retry")),
    !hasEnded(batch) &&
      button("Cancel", "cancel", confirm("Cancel", "Its finished jobs are kept.", send("cancel"))),
    counts.succeeded > 0 &&
      button("Download", "download", () => askToDownload(page.farm, path), "primary"),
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
    h(".cells"),
    h(".cells"),
    h(".overall"),
  ];
  const list = jobList(page, { batch: id, order: "oldest" }, async () => {
    const batch = await get(`batches/${id}`, {}, page.signal);
    page.setTitle(batch.name);
    redraw(title, batch.name, () => batch.name);
    redraw(subtitle, [batch.status, tally(batch)], () => [
      badge(batch.status),
      [tally(batch), batch.owner, moment(batch.created_at)].join(" · "),
    ]);
    redraw(actions, Object.values(batch.counts).map(Boolean), () =>
      controls(page, batch, list.refresh),
    );
    fill(
      progress,
      !hasEnded(batch) && [meter(batch.progress, batch.status), percent(batch.progress)],
    );
    return batch.counts;
  });
  return h(
    ".page",
    backLink("Batches", "#/batches"),
    heading(title, subtitle, actions),
    progress,
    list.node,
  );
}
