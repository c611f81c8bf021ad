import { get, post } from "../api.js";
import { h } from "../dom.js";
import { formatBytes, pluralize } from "../format.js";
import { button, commandBox, heading, linkButton } from "../widgets.js";
import { jobList, total } from "./job-list.js";

async function renderDemo() {
  location.hash = `/jobs/${(await post("examples/demo/jobs")).id}`;
}

const welcomePanel = () =>
  h(
    ".welcome",
    { hidden: true },
    h(
      ".mosaic",
      Array.from({ length: 24 }, (_, index) =>
        h("i", { style: { "--x": index % 6, "--y": Math.floor(index / 6) } }),
      ),
    ),
    h("h1", "Your farm is ready"),
    h("p", "Nothing has been rendered here yet. Start with our demo scene, and watch it sharpen."),
    h(
      ".actions",
      button("Render the demo", "play", renderDemo, "primary"),
      linkButton("Use my own model", "upload", "#/new"),
    ),
    h("p.muted", "Or from a terminal:"),
    commandBox(`rayfarm submit model.glb --server ${new URL(".", location).href.slice(0, -1)}`),
  );

export function jobsPage(page) {
  const summary = h("span", "\u00a0");
  const list = jobList(page, {}, async () => {
    const { jobs, stored_bytes } = await get("farm", {}, page.signal);
    summary.textContent = `${pluralize(total(jobs), "job")} · you have ${formatBytes(stored_bytes)} stored`;
    welcome.hidden = total(jobs) > 0;
    body.hidden = !welcome.hidden;
  });
  const welcome = welcomePanel();
  const body = h(".page", heading("Jobs", summary), list.node);
  return [welcome, body];
}
