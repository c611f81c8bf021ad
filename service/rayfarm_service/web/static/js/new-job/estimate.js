// What the draft would cost, from a sample that a worker renders after each valid change.

import { post } from "../api.js";
import { h, setChildren } from "../dom.js";
import { asSentence, formatBytes, formatDuration } from "../format.js";

const row = (name, value) => [h("dt", name), h("dd", value)];

/** Two digits, since an estimate has no more. */
const aboutDuration = (seconds) =>
  seconds < 1 ? "under 1 s" : formatDuration(Number(seconds.toPrecision(2)));
const aboutBytes = (size) => formatBytes(Number(size.toPrecision(2)));

const rows = (estimate) => [
  row("CPU time", aboutDuration(estimate.cpu_seconds)),
  row(
    "Finishes in",
    estimate.eta_seconds === null
      ? "unknown: it would be held"
      : aboutDuration(estimate.eta_seconds),
  ),
  row("Memory", aboutBytes(estimate.memory_bytes)),
  row("Disk", aboutBytes(estimate.stored_bytes)),
];

export function estimatePanel(signal) {
  const node = h(".estimate", { role: "status", "aria-label": "Estimate", hidden: true });
  let [wanted, isAsking] = [null, false];

  /** One request at a time, for the latest draft: the farm would queue the others. */
  async function ask() {
    isAsking = true;
    for (let asked = null; wanted && asked !== wanted && !signal.aborted; ) {
      asked = wanted;
      const content = await post("estimates", asked, { signal }).then(
        (estimate) => h("dl", rows(estimate)),
        (error) => h("p.muted", asSentence(`No estimate: ${error.message}`)),
      );
      if (asked !== wanted) continue;
      setChildren(node, content);
      node.ariaBusy = "false";
    }
    isAsking = false;
  }

  return {
    node,
    /** Dims the figures, which keep their place until the next ones come. */
    outdate() {
      wanted = null;
      node.ariaBusy = "true";
    },
    hide() {
      wanted = null;
      node.hidden = true;
      setChildren(node);
    },
    update(body) {
      wanted = body;
      node.hidden = false;
      node.ariaBusy = "true";
      if (!node.firstChild) setChildren(node, h("p.muted", "Estimating…"));
      if (!isAsking) ask();
    },
  };
}
