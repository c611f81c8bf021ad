import { get } from "../api.js";
import { h, renderIfChanged } from "../dom.js";
import { capitalize, hasEnded, hasImage, jobSummary, progressText } from "../format.js";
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
  return [
    h(
      "strong",
      job.status === "cancelled" ? `Cancelled at ${progressText(job)}` : progressText(job),
    ),
    progressBar(job.progress, job.status),
    job.waiting && h("p.muted", capitalize(job.waiting)),
  ];
}

export function jobPage(page, id) {
  const { signal } = page;
  let [job, scene] = [null, null];

  async function showPreview() {
    if (!job) return;
    const lost = hasEnded(job) && !job.frames_done;
    if (hasImage(job) && !lost) await preview.show(job, display.query(), timeline);
    if (preview.failure || preview.node.firstChild) viewer.setMessage(preview.failure);
    else if (lost)
      viewer.setMessage(
        job.status === "failed" ? "The job failed before it had an image" : "No frame was finished",
      );
    else if (job.status === "paused") viewer.setMessage("Paused");
    else
      viewer.setMessage(hasImage(job) ? "Loading the image" : "Waiting for the first pixels", true);
  }

  const viewer = new Viewer(signal, showPreview);
  const preview = new Preview(viewer, signal);
  const timeline = new Timeline(signal, showPreview);
  const [display, tiles, sidebar] = [
    displayControls(showPreview),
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
    frame: timeline.frame ?? (job.frames_total > 1 ? timeline.latest : null),
    display: display.query(),
  });

  const refresh = poll(page, async () => {
    const latest = await get(`jobs/${id}`, {}, signal);
    await timeline.update(latest);
    job = latest;
    page.setTitle(job.name);
    renderIfChanged(root, id, layout);
    renderIfChanged(title, job.name, () => job.name);
    renderIfChanged(subtitle, job.status, () => [badge(job.status), jobSummary(job)]);
    renderIfChanged(actions, [job.status, job.frames_done > 0, job.priority], () =>
      jobActions(page, job, refresh, view),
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
      display.setScene(scene.render);
      timeline.fps = scene.animation?.fps ?? timeline.fps;
    }
    return hasEnded(job) ? 5000 : job.status === "running" ? 400 : 800;
  });
  return root;
}
