import { get, post } from "../api.js";
import { workerColors } from "../colors.js";
import { h, keyedList, renderIfChanged, svg } from "../dom.js";
import { timeAgo, formatCompact, formatDuration, formatInteger } from "../format.js";
import { poll } from "../polling.js";
import { badge, button, commandBox, emptyState, heading, loading, notice } from "../widgets.js";

const SAMPLE_SECONDS = 5;
const MIN_CHART_SAMPLES = 25;

const stat = (name, value) => h(".stat", h("span.muted", name), h("strong", value));

function chart(samples) {
  const values = [...Array(Math.max(0, MIN_CHART_SAMPLES - samples.length)).fill(0), ...samples];
  const [peak, last] = [Math.max(...values), values.length - 1];
  const line = values
    .map((value, index) => `${index},${98 - (94 * value) / (peak || 1)}`)
    .join(" ");
  const summary = peak ? `peak ${formatCompact(peak)} paths/s` : "idle";
  return h(
    ".chart",
    svg(
      "svg",
      {
        viewBox: `0 0 ${last} 100`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `Throughput: ${summary}`,
      },
      svg("polygon", { points: `0,100 ${line} ${last},100` }),
      svg("polyline", { points: line }),
    ),
    h(
      ".axis.muted",
      h("span", `${formatDuration(last * SAMPLE_SECONDS).replace(/ 0 s$/, "")} ago`),
      h("span", summary),
      h("span", "now"),
    ),
  );
}

function workerCard({ name }, admin, refresh) {
  const [head, body] = [h("header"), h(".contents")];
  const node = h("article.card.worker", head, body);
  const send = (verb) => () => post(`workers/${encodeURIComponent(name)}/${verb}`).then(refresh);
  return {
    node,
    update(worker) {
      const canResume = ["draining", "drained", "set_aside"].includes(worker.status);
      const offline = worker.status === "offline";
      node.style.setProperty("--color", worker.color);
      renderIfChanged(head, worker.status, () => [
        h("i.swatch"),
        h("h2", { title: name }, name),
        badge(worker.status),
        admin &&
          !offline &&
          (canResume
            ? button("Resume", "play", send("resume"))
            : button("Drain", "pause", send("drain"))),
      ]);
      renderIfChanged(body, worker, () => [
        h(
          ".stats",
          stat("Cores busy", `${worker.busy} / ${worker.cpus}`),
          stat("Paths/s", formatCompact(worker.paths_per_second)),
          stat("Tasks", formatCompact(worker.tasks_done)),
          stat("Failures", formatInteger(worker.failures)),
        ),
        chart(worker.throughput),
        offline && worker.last_seen && h("p.muted", `Last seen ${timeAgo(worker.last_seen)}`),
        worker.last_failure && notice("warning", worker.last_failure),
      ]);
    },
  };
}

const addWorkerCard = (farm) =>
  h(
    "section.card.add-worker",
    h("h2", "Add a machine"),
    h(
      "p.muted",
      "Install rayfarm on it, and run this. The join token is the server’s RAYFARM_JOIN_TOKEN, or else the file join-token in its data folder.",
    ),
    commandBox(
      `RAYFARM_JOIN_TOKEN=<join token> rayfarm worker --server ${new URL(".", location).href.slice(0, -1)}`,
    ),
    !farm.needs_token &&
      h(
        "p.muted",
        "This farm listens only on its own machine. To let others in, start it with RAYFARM_TOKEN set and with --host.",
      ),
  );

export function workersPage(page) {
  const [totals, cards, message] = [h(".totals"), h(".workers"), h("div", loading())];
  const showCards = keyedList(
    cards,
    (worker) => worker.name,
    (worker) => workerCard(worker, page.farm.admin, refresh),
  );
  const refresh = poll(page, async () => {
    const { items } = await get("workers", {}, page.signal);
    const colorOf = workerColors(items.map((worker) => worker.name));
    const online = items.filter((worker) => worker.status !== "offline");
    const sum = (key, workers = online) => workers.reduce((all, worker) => all + worker[key], 0);
    const stats = [
      ["Machines online", `${online.length} / ${items.length}`],
      ["Cores busy", `${sum("busy")} / ${sum("cpus")}`],
      ["Paths per second", formatCompact(sum("paths_per_second"))],
      ["Failures", formatInteger(sum("failures", items))],
    ];
    renderIfChanged(totals, stats, () => stats.map((pair) => h(".card", stat(...pair))));
    showCards(items.map((worker) => ({ ...worker, color: colorOf(worker.name) })));
    renderIfChanged(
      message,
      items.length,
      () =>
        !items.length &&
        emptyState("server", "No machines yet", "Jobs wait in the queue until one joins."),
    );
    return 2000;
  });
  return h(
    ".page",
    heading("Workers", "The machines that render"),
    totals,
    cards,
    message,
    addWorkerCard(page.farm),
  );
}
