// Beside the image: statistics, warnings, the import report and the log.

import { get } from "../api.js";
import { setChildren, h, renderIfChanged } from "../dom.js";
import {
  formatBytes,
  formatCompact,
  formatDuration,
  hasAllSamples,
  hasEnded,
  renderedSamples,
  label,
  formatDateTime,
  formatInteger,
} from "../format.js";
import { propertyList, notice, tabs } from "../widgets.js";

const MAX_LOG_LINES = 2000; // The latest are shown.
const MAX_LISTED_NAMES = 40;

const section = (title, ...content) => h("section", h("h3", title), content);

const jobLink = (id) => [" ", h("a", { href: `#/jobs/${id}` }, h("code", id.slice(0, 8)))];

function statistic([key, value]) {
  const name = label(key.replace(/_seconds$/, " time")).replace("Cpu", "CPU");
  if (typeof value !== "number") return [name, JSON.stringify(value)];
  return [name, key.endsWith("_seconds") ? formatDuration(value) : formatInteger(value)];
}

function overview(job) {
  const { inherited_paths, ...stats } = job.stats;
  // An extension's time covers only the paths that it added. Old jobs do not record how many.
  const ownPaths = inherited_paths === null ? null : stats.paths - inherited_paths;
  const speed = ownPaths > 0 && stats.render_seconds > 0 && ownPaths / stats.render_seconds;
  const time = (value) => value && formatDateTime(value);
  return [
    section(
      "Statistics",
      propertyList([
        ["Samples", job.samples_rendered && renderedSamples(job)],
        ["Samples asked for", !hasAllSamples(job) && formatInteger(job.samples)],
        ...Object.entries(stats).map(statistic),
        ["Paths added", inherited_paths > 0 && formatInteger(ownPaths)],
        ["Speed", speed && `${formatCompact(speed)} paths/s`],
      ]),
    ),
    section(
      "Job",
      propertyList([
        ["Id", h("code", job.id)],
        ["Owner", job.owner],
        ["Priority", job.priority],
        ["Time limit", job.time_limit && formatDuration(job.time_limit)],
        ["Batch", job.batch && h("a", { href: `#/batches/${job.batch}` }, "All variants")],
        ["Extends", job.parent && h("a", { href: `#/jobs/${job.parent}` }, "The earlier job")],
        ["Reruns", job.rerun_of && h("a", { href: `#/jobs/${job.rerun_of}` }, "The earlier job")],
        ["After", job.after.length > 0 && job.after.slice(0, MAX_LISTED_NAMES).map(jobLink)],
        ["Submitted", time(job.created_at)],
        ["Ended", time(job.finished_at)],
        ["Kept until", time(job.expires_at)],
        ["Renderer", job.renderer_version],
      ]),
    ),
  ];
}

function names(list) {
  const more =
    list.length > MAX_LISTED_NAMES
      ? `, and ${formatInteger(list.length - MAX_LISTED_NAMES)} more`
      : "";
  return list.slice(0, MAX_LISTED_NAMES).join(", ") + more;
}

const importReport = (report) => [
  section(
    "Scene",
    propertyList([
      ["Triangles", formatInteger(report.triangles)],
      ["Size", report.bounds?.size.map((side) => Number(side.toPrecision(3))).join(" × ")],
      ["Memory, about", formatBytes(report.memory_bytes)],
      ["Camera", label(report.camera.projection)],
    ]),
  ),
  report.models.map((model) =>
    section(
      model.file,
      propertyList([
        ["Triangles", formatInteger(model.triangles)],
        ...["materials", "nodes", "cameras", "variants", "clips"].map((key) => [
          label(key),
          names(model[key]),
        ]),
      ]),
      model.ignored.map((text) => notice("warning", text)),
    ),
  ),
];

const logLine = ({ time, level, message }) =>
  h(
    "li",
    { "data-level": level },
    h("time", new Date(time).toLocaleTimeString("en-GB")),
    h("span", message),
  );

export function details(signal) {
  const [summary, warnings, count, log] = [h("div"), h(".warnings"), h("span.count"), h("ol.log")];
  const report = h("div", h("p.muted", "The report appears once the scene has been loaded."));
  let [cursor, reported] = [null, false];

  async function readLog(job) {
    for (let more = true; more;) {
      const found = await get(`jobs/${job.id}/logs`, { cursor }, signal);
      log.append(...found.items.map(logLine));
      while (log.childElementCount > MAX_LOG_LINES) log.firstChild.remove();
      [cursor, more] = [found.next_cursor, found.more];
    }
  }

  async function readReport(job) {
    // An image is no sign of a report: a rerun has its kept frames before its scene is loaded.
    if (reported || !(job.status === "succeeded" || job.stats.load_seconds > 0)) return;
    try {
      setChildren(report, importReport(await get(`jobs/${job.id}/report`, {}, signal)));
      reported = true;
    } catch (error) {
      if (error.status !== 409) throw error;
      reported = hasEnded(job);
    }
  }

  return {
    nodes: tabs([
      ["Overview", summary],
      [["Warnings", count], warnings],
      ["Import", report],
      ["Log", log],
    ]),
    show(job) {
      renderIfChanged(summary, [job.stats, job.status, job.priority, job.samples_rendered], () =>
        overview(job),
      );
      setChildren(count, job.warnings.length || null);
      renderIfChanged(warnings, job.warnings, () =>
        job.warnings.length
          ? job.warnings.map((text) => notice("warning", text))
          : h("p.muted", "No warnings: nothing was ignored or changed."),
      );
    },
    fetchMore: (job) => Promise.all([readLog(job), readReport(job)]),
  };
}
