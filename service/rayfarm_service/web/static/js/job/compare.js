// Two jobs in one viewer, divided by a slider.

import { get } from "../api.js";
import { h, redraw } from "../dom.js";
import { hasEnded, hasPicture, outline } from "../format.js";
import { poll } from "../polling.js";
import { backLink, heading, linkButton } from "../widgets.js";
import { lookControls } from "./look.js";
import { Picture } from "./picture.js";
import { Viewer } from "./viewer.js";

export function comparePage(page, ...ids) {
  let jobs = null;

  async function update() {
    if (!jobs) return;
    // The divider stays put on the screen while the images move under it.
    const [stage, sheet] = [viewer.surface, viewer.sheet].map((node) =>
      node.getBoundingClientRect(),
    );
    pictures[1].node.style.clipPath = `inset(0 0 0 ${stage.x + (stage.width * slider.value) / 100 - sheet.x}px)`;
    pictures[0].node.style.clipPath = `inset(0 ${sheet.right - stage.x - (stage.width * slider.value) / 100}px 0 0)`;
    divider.style.left = `${slider.value}%`;
    await Promise.all(
      jobs.map((job, side) => hasPicture(job) && pictures[side].show(job, look.query())),
    );
    const blank = jobs.find((job) => !hasPicture(job));
    viewer.say(
      pictures[0].failure ?? pictures[1].failure ?? (blank && `${blank.name} has no image`),
    );
  }

  const viewer = new Viewer(page.signal, update);
  const pictures = ids.map(() => new Picture(viewer, page.signal));
  const look = lookControls(update);
  const slider = h("input.split", {
    type: "range",
    min: 0,
    max: 100,
    step: 0.5,
    value: 50,
    "aria-label": "Divider",
    oninput: update,
  });
  const [divider, captions] = [h(".divider"), h(".captions")];
  viewer.sheet.append(...pictures.map((picture) => picture.node));
  viewer.node.append(divider, slider);
  viewer.say("Loading the images", true);
  page.setTitle("Compare");

  poll(page, async () => {
    jobs = await Promise.all(ids.map((id) => get(`jobs/${id}`, {}, page.signal)));
    viewer.setSize(jobs[0].width, jobs[0].height);
    redraw(captions, ids, () =>
      jobs.map((job) =>
        h(
          "a.what",
          { href: `#/jobs/${job.id}` },
          h("strong", job.name),
          h("span.muted", outline(job)),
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
    h(".studio.alone", h(".card.screen", captions, viewer.node, look.node)),
  );
}
