// Two jobs in one viewer, divided by a slider.

import { get } from "../api.js";
import { h, renderIfChanged } from "../dom.js";
import { hasEnded, hasImage, jobSummary } from "../format.js";
import { poll } from "../polling.js";
import { backLink, heading, linkButton } from "../widgets.js";
import { displayControls } from "./display.js";
import { Preview } from "./preview.js";
import { Viewer } from "./viewer.js";

export function comparePage(page, ...ids) {
  let jobs = null;

  async function update() {
    if (!jobs) return;
    // The divider stays put on the screen while the images move under it.
    const [viewportRect, imageBox] = [viewer.viewport, viewer.imageBox].map((node) =>
      node.getBoundingClientRect(),
    );
    previews[1].node.style.clipPath = `inset(0 0 0 ${viewportRect.x + (viewportRect.width * slider.value) / 100 - imageBox.x}px)`;
    previews[0].node.style.clipPath = `inset(0 ${imageBox.right - viewportRect.x - (viewportRect.width * slider.value) / 100}px 0 0)`;
    divider.style.left = `${slider.value}%`;
    await Promise.all(
      jobs.map((job, side) => hasImage(job) && previews[side].show(job, display.query())),
    );
    const blank = jobs.find((job) => !hasImage(job));
    viewer.setMessage(
      previews[0].failure ?? previews[1].failure ?? (blank && `${blank.name} has no image`),
    );
  }

  const viewer = new Viewer(page.signal, update);
  const previews = ids.map(() => new Preview(viewer, page.signal));
  const display = displayControls(update);
  const slider = h("input.divider-handle", {
    type: "range",
    min: 0,
    max: 100,
    step: 0.5,
    value: 50,
    "aria-label": "Divider",
    oninput: update,
  });
  const [divider, captions] = [h(".divider"), h(".captions")];
  viewer.imageBox.append(...previews.map((preview) => preview.node));
  viewer.node.append(divider, slider);
  viewer.setMessage("Loading the images", true);
  page.setTitle("Compare");

  poll(page, async () => {
    jobs = await Promise.all(ids.map((id) => get(`jobs/${id}`, {}, page.signal)));
    viewer.setSize(jobs[0].width, jobs[0].height);
    renderIfChanged(captions, ids, () =>
      jobs.map((job) =>
        h(
          "a.item-title",
          { href: `#/jobs/${job.id}` },
          h("strong", job.name),
          h("span.muted", jobSummary(job)),
        ),
      ),
    );
    update();
    return jobs.every(hasEnded) ? 5000 : 1000;
  });
  return h(
    ".page.wide",
    backLink("Job", `#/jobs/${ids[0]}`),
    heading(
      "Compare",
      "Drag the divider. Zoom and exposure apply to both.",
      linkButton("Swap sides", "compare", `#/compare/${ids[1]}/${ids[0]}`),
    ),
    h(".job-layout.no-sidebar", h(".card.viewer-card", captions, viewer.node, display.node)),
  );
}
