import { get } from "../api.js";
import { h, redraw } from "../dom.js";
import { capitalized, hasEnded, hasPicture, outline, outlook } from "../format.js";
import { poll } from "../polling.js";
import { backLink, badge, heading, loading, meter, notice } from "../widgets.js";
import { controls } from "./controls.js";
import { details } from "./details.js";
import { lookControls } from "./look.js";
import { Picture } from "./picture.js";
import { tileOverlay } from "./tiles.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

function standing(job) {
  if (job.error) return notice("bad", job.error);
  return [
    h("strong", job.status === "cancelled" ? `Cancelled at ${outlook(job)}` : outlook(job)),
    meter(job.progress, job.status),
    job.waiting && h("p.muted", capitalized(job.waiting)),
  ];
}

export function jobPage(page, id) {
  const { signal } = page;
  let [job, scene] = [null, null];

  async function showPicture() {
    if (!job) return;
    const lost = hasEnded(job) && !job.frames_done;
    if (hasPicture(job) && !lost) await picture.show(job, look.query(), timeline);
    if (picture.failure || picture.node.firstChild) viewer.say(picture.failure);
    else if (lost)
      viewer.say(
        job.status === "failed" ? "The job failed before it had an image" : "No frame was finished",
      );
    else if (job.status === "paused") viewer.say("Paused");
    else viewer.say(hasPicture(job) ? "Loading the image" : "Waiting for the first pixels", true);
  }

  const viewer = new Viewer(signal, showPicture);
  const picture = new Picture(viewer, signal);
  const timeline = new Timeline(signal, showPicture);
  const [look, tiles, side] = [lookControls(showPicture), tileOverlay(signal), details(signal)];
  const [title, subtitle, actions, progress] = [
    h("span"),
    h(".cells"),
    h(".cells"),
    h(".standing"),
  ];
  viewer.sheet.append(picture.node, tiles.node);
  viewer.node.append(tiles.legend);
  const root = h(".page.wide", loading());
  const layout = () => [
    job.batch ? backLink("Batch", `#/batches/${job.batch}`) : backLink("Jobs", "#/jobs"),
    heading(title, subtitle, actions),
    h(
      ".studio",
      h(".card.screen", viewer.node, timeline.node, look.node),
      h("aside.card.side", progress, side.nodes),
    ),
  ];
  const view = () => ({
    frame: timeline.frame ?? (job.frames_total > 1 ? timeline.latest : null),
    look: look.query(),
  });

  const refresh = poll(page, async () => {
    const latest = await get(`jobs/${id}`, {}, signal);
    await timeline.update(latest);
    job = latest;
    page.setTitle(job.name);
    redraw(root, id, layout);
    redraw(title, job.name, () => job.name);
    redraw(subtitle, job.status, () => [badge(job.status), outline(job)]);
    redraw(actions, [job.status, job.frames_done > 0, job.priority], () =>
      controls(page, job, refresh, view),
    );
    redraw(progress, [job.status, job.progress, outlook(job), job.waiting], () => standing(job));
    viewer.setSize(job.width, job.height);
    side.show(job);
    showPicture();
    await Promise.all([tiles.update(job, timeline.frame === null), side.fetchMore(job)]);
    if (!scene) {
      scene = await get(`jobs/${id}/scene`, {}, signal);
      look.offer(scene.render);
      timeline.fps = scene.animation?.fps ?? timeline.fps;
    }
    return hasEnded(job) ? 5000 : job.status === "running" ? 400 : 800;
  });
  return root;
}
