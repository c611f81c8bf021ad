import { get } from "../api.js";
import { h, renderIfChanged } from "../dom.js";
import {
  capitalize,
  formatInteger,
  hasAllSamples,
  hasEnded,
  hasImage,
  hasLostImage,
  jobSummary,
  progressText,
  renderedSamples,
} from "../format.js";
import { poll } from "../polling.js";
import { backLink, badge, heading, loading, progressBar, notice } from "../widgets.js";
import { jobActions } from "./actions.js";
import { details } from "./details.js";
import { displayControls } from "./display.js";
import { Preview } from "./preview.js";
import { tileOverlay } from "./tiles.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

function statusPanel(job) {
  if (job.error) return notice("error", job.error);
  const cause = job.finish_requested
    ? "Finished early"
    : job.time_limit
      ? "Stopped by the time limit"
      : null;
  const isShort = job.status === "succeeded" && cause && !hasAllSamples(job);
  return [
    h("strong", progressText(job)),
    progressBar(job.progress, job.status),
    job.waiting && h("p.muted", capitalize(job.waiting)),
    isShort &&
      notice(
        "warning",
        `${cause}, with ${renderedSamples(job)} of the ${formatInteger(job.samples)} samples asked for.`,
      ),
  ];
}

/** Returns the arguments for `Viewer.setMessage` while there is no image on the screen. */
function placeholder(job) {
  if (hasLostImage(job))
    return [
      `The job ${job.status === "failed" ? "failed" : "was cancelled"} before it finished a frame`,
    ];
  if (hasImage(job)) return ["Loading the image", true];
  return job.status === "paused" ? ["Paused"] : ["Waiting for the first pixels", true];
}

export function jobPage(page, id) {
  const { signal } = page;
  let [job, scene] = [null, null];

  async function showPreview() {
    if (!job) return;
    const { frame, playing } = timeline;
    if (scene) display.follow([{ job, scene, frame, playing }]);
    await preview.show(job, display.query(job), timeline);
    if (preview.failure || preview.node.firstChild) viewer.setMessage(preview.failure);
    else viewer.setMessage(...placeholder(job));
  }

  const viewer = new Viewer(signal, showPreview);
  const preview = new Preview(viewer, signal);
  const timeline = new Timeline(signal, showPreview);
  const [display, tiles, sidebar] = [
    displayControls(page, showPreview),
    tileOverlay(signal),
    details(signal),
  ];
  const [title, subtitle, actions, progress] = [
    h("span"),
    h(".contents"),
    h(".contents"),
    h(".job-status"),
  ];
  viewer.imageBox.append(preview.node, tiles.node);
  viewer.node.append(tiles.legend);
  const root = h(".page.wide", loading());
  const layout = () => [
    job.batch ? backLink("Batch", `#/batches/${job.batch}`) : backLink("Jobs", "#/jobs"),
    heading(title, subtitle, actions),
    h(
      ".job-layout",
      h(".card.viewer-card", viewer.node, timeline.node, display.node),
      h("aside.card.sidebar", progress, sidebar.nodes),
    ),
  ];
  const view = () => ({
    job,
    scene,
    frame: timeline.frame ?? (job.frames_total > 1 ? timeline.latest : null),
    display: display.query(job),
  });

  const refresh = poll(page, async () => {
    const latest = await get(`jobs/${id}`, {}, signal);
    await timeline.update(latest);
    job = latest;
    page.setTitle(job.name);
    renderIfChanged(root, id, layout);
    renderIfChanged(title, job.name, () => job.name);
    renderIfChanged(subtitle, [job.status, jobSummary(job)], () => [
      badge(job.status),
      jobSummary(job),
    ]);
    renderIfChanged(
      actions,
      [job.status, hasImage(job), job.frames_done > 0, job.finish_requested],
      () => jobActions(page, refresh, view),
    );
    renderIfChanged(progress, [job.status, job.progress, progressText(job), job.waiting], () =>
      statusPanel(job),
    );
    viewer.setSize(job.width, job.height);
    sidebar.show(job);
    showPreview();
    await Promise.all([tiles.update(job, timeline.frame === null), sidebar.fetchMore(job)]);
    if (!scene) {
      scene = await get(`jobs/${id}/scene`, {}, signal);
      timeline.fps = scene.animation?.fps ?? timeline.fps;
      showPreview();
    }
    return hasEnded(job) ? 5000 : job.status === "running" ? 400 : 800;
  });
  return root;
}
