// Two jobs in one viewer, split by a divider.

import { get } from "../api.js";
import { h, renderIfChanged } from "../dom.js";
import { hasEnded, hasImage, jobSummary } from "../format.js";
import { setAddress } from "../history.js";
import { poll } from "../polling.js";
import { backLink, button, heading } from "../widgets.js";
import { displayControls } from "./display.js";
import { Preview } from "./preview.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

const aspectRatio = (job) => job.width / job.height;

/** The line can be dragged anywhere along its length; the slider is for the keyboard too. */
function dividerControl(viewer, onChange) {
  const slider = h("input.divider-handle", {
    type: "range",
    min: 0,
    max: 100,
    step: 0.5,
    value: 50,
    "aria-label": "Divider",
    oninput: onChange,
  });
  const line = h(".divider", {
    onpointerdown(event) {
      event.preventDefault();
      line.setPointerCapture(event.pointerId);
    },
    onpointermove({ pointerId, clientX }) {
      if (!line.hasPointerCapture(pointerId)) return;
      const { x, width } = viewer.viewport.getBoundingClientRect();
      slider.value = (100 * (clientX - x)) / width;
      onChange();
    },
  });
  viewer.viewport.after(line, slider);
  return {
    /** The divider stays put on the screen while the images move under it. */
    clip(left, right) {
      const [viewport, box] = [viewer.viewport, viewer.imageBox].map((node) =>
        node.getBoundingClientRect(),
      );
      const x = viewport.x + (viewport.width * slider.value) / 100;
      left.style.clipPath = `inset(0 ${box.right - x}px 0 0)`;
      right.style.clipPath = `inset(0 0 0 ${x - box.x}px)`;
      line.style.left = `${slider.value}%`;
    },
  };
}

const caption = (job) =>
  h(
    "a.item-title",
    { href: `#/jobs/${job.id}` },
    h("strong", job.name),
    h("span.muted", jobSummary(job)),
  );

export function comparePage(page, ...ids) {
  const { signal } = page;

  async function update() {
    if (!sides.every((side) => side.scene)) return;
    const jobs = sides.map((side) => side.job);
    const frameOf = (job) => (job.frames_total > 1 ? timeline.frame : null);
    divider.clip(...sides.map((side) => side.preview.node));
    renderIfChanged(
      captions,
      jobs.map((job) => [job.id, jobSummary(job)]),
      () => jobs.map(caption),
    );
    const { playing } = timeline;
    display.follow(sides.map(({ job, scene }) => ({ job, scene, frame: frameOf(job), playing })));
    await Promise.all(
      sides.map(({ job, preview }) =>
        preview.show(job, display.query(job), { frame: frameOf(job), playing }),
      ),
    );
    const failure = sides.find((side) => side.preview.failure)?.preview.failure;
    const blank = jobs.find((job) => !hasImage(job));
    viewer.setMessage(failure ?? (blank && `${blank.name} has no image`));
  }

  function swap() {
    sides.reverse();
    setAddress(`/compare/${sides[0].id}/${sides[1].id}`, {});
    update();
  }

  const viewer = new Viewer(signal, update);
  const sides = ids.map((id) => ({ id, preview: new Preview(viewer, signal) }));
  const timeline = new Timeline(signal, update, { canFollow: false });
  const display = displayControls(page, update);
  const divider = dividerControl(viewer, update);
  const captions = h(".captions");
  viewer.imageBox.append(...sides.map((side) => side.preview.node));
  viewer.setMessage("Loading the images", true);
  page.setTitle("Compare");

  poll(page, async () => {
    await Promise.all(
      sides.map(async (side) => {
        side.job = await get(`jobs/${side.id}`, {}, signal);
        side.scene ??= await get(`jobs/${side.id}/scene`, {}, signal);
      }),
    );
    const jobs = sides.map((side) => side.job);
    // Both are shown at the taller one's height, so 100% is never less than either's full size.
    const height = Math.max(...jobs.map((job) => job.height));
    viewer.setSize(height * Math.max(...jobs.map(aspectRatio)), height);
    timeline.fps = sides.find((side) => side.scene.animation)?.scene.animation.fps ?? timeline.fps;
    await timeline.update(...jobs);
    update();
    return jobs.every(hasEnded) ? 5000 : 1000;
  });
  return h(
    ".page.wide",
    backLink("Job", `#/jobs/${ids[0]}`),
    heading(
      "Compare",
      "Drag the divider. Zoom, frame, pass and changes of exposure apply to both.",
      button("Swap sides", "compare", swap),
    ),
    h(
      ".job-layout.no-sidebar",
      h(".card.viewer-card", captions, viewer.node, timeline.node, display.node),
    ),
  );
}
