// The tiles in flight, outlined in their workers' colours.

import { get } from "../api.js";
import { workerColors } from "../colors.js";
import { setChildren, h, renderIfChanged } from "../dom.js";

export function tileOverlay(signal) {
  const [node, legend] = [h(".tiles"), h(".legend")];
  const seen = new Set();
  let colorOf = null;

  async function update(job, following) {
    const running = job.status === "running" && following;
    const all = running ? (await get(`jobs/${job.id}/tiles`, {}, signal)).items : [];
    const tiles = all.filter((tile) => tile.frame === (job.current_frame ?? tile.frame));
    if (tiles.some((tile) => !seen.has(tile.worker))) {
      colorOf = workerColors((await get("workers", {}, signal)).items.map((worker) => worker.name));
      tiles.forEach((tile) => seen.add(tile.worker));
    }
    const [across, down] = [job.width, job.height].map(
      (side) => (pixels) => `${(100 * pixels) / side}%`,
    );
    const outline = ({ x, y, width, height, worker }) =>
      h("i.tile", {
        style: {
          left: across(x),
          top: down(y),
          width: across(width),
          height: down(height),
          "--color": colorOf(worker),
        },
      });
    setChildren(node, tiles.map(outline));
    const names = running ? [...seen].sort() : [];
    renderIfChanged(legend, names, () =>
      names.map((name) => h("span", h("i.swatch", { style: { "--color": colorOf(name) } }), name)),
    );
  }

  return { node, legend, update };
}
