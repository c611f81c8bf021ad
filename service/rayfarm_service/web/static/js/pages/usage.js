// The Usage page: CPU time by owner and day, the monthly budgets, and the user's stored files.

import { call, get } from "../api.js";
import { workerColors } from "../colors.js";
import { h, renderIfChanged } from "../dom.js";
import { formatBytes, formatCpuTime, formatInteger } from "../format.js";
import { setAddress } from "../history.js";
import { poll } from "../polling.js";
import { saveFile } from "../save-file.js";
import {
  button,
  emptyState,
  field,
  heading,
  iconButton,
  loading,
  openDialog,
  progressBar,
  select,
} from "../widgets.js";
import { openDeletionDialog } from "./deletion.js";
import { isoDay, sum, usageChart } from "./usage-chart.js";

/** Each gives its first and last day, from today's year, month and day in UTC. */
const PERIODS = {
  "30-days": ["Last 30 days", (y, m, d) => [Date.UTC(y, m, d - 29), Date.UTC(y, m, d)]],
  month: ["This month", (y, m) => [Date.UTC(y, m, 1), Date.UTC(y, m + 1, 0)]],
  "last-month": ["Last month", (y, m) => [Date.UTC(y, m - 1, 1), Date.UTC(y, m, 0)]],
  year: ["Last 12 months", (y, m, d) => [Date.UTC(y, m - 11, 1), Date.UTC(y, m, d)]],
};

function daysOf(period) {
  const now = new Date();
  const ends = PERIODS[period][1](now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate());
  return { since: isoDay(ends[0]), until: isoDay(ends[1]) };
}

function openBudgetDialog(owner, budget, refresh) {
  const path = `budgets/${encodeURIComponent(owner)}`;
  const input = { name: "hours", type: "number", min: 0, step: "any", value: budget?.cpu_hours };
  openDialog({
    title: `Budget of ${owner}`,
    content: [
      h("p", "Once it is used up, this owner’s jobs wait for the next month."),
      field("CPU hours a month; empty for no limit", h("input", input)),
    ],
    confirm: "Save",
    action: async ({ hours }) => {
      if (hours) await call("PUT", path, { body: { cpu_hours: Number(hours) } });
      else if (budget) await call("DELETE", path);
      refresh();
    },
  });
}

function budgetCell(budget) {
  if (!budget) return h("span.muted", "No limit");
  const { cpu_hours, used_cpu_hours, exhausted } = budget;
  const [used, limit] = [used_cpu_hours, cpu_hours].map((hours) => formatCpuTime(3600 * hours));
  const fraction = exhausted ? 1 : used_cpu_hours / cpu_hours;
  return h(
    ".item-progress",
    progressBar(fraction, exhausted ? "failed" : "running", "Budget used"),
    h("span.muted", `${used} of ${limit}${exhausted ? " · jobs are held" : ""}`),
  );
}

function ownerTable(owners, items, budgets, colorOf, editBudget) {
  const row = (owner) => {
    const own = items.filter((item) => item.owner === owner);
    const budget = budgets.find((each) => each.owner === owner);
    const edit = () => editBudget(owner, budget);
    return h(
      "tr",
      h("th", { scope: "row" }, h("i.swatch", { style: { "--color": colorOf(owner) } }), owner),
      h("td", formatCpuTime(sum(own, "cpu_seconds"))),
      h("td", formatInteger(sum(own, "frames"))),
      h("td", budgetCell(budget)),
      h("td", editBudget && iconButton(`Set the budget of ${owner}`, "edit", edit)),
    );
  };
  const header = ["Owner", "CPU time", "Frames", "This month’s budget"];
  return h(
    "table.usage-table",
    h("thead", h("tr", [...header.map((text) => h("th", { scope: "col" }, text)), h("td")])),
    h("tbody", owners.map(row)),
  );
}

export function usagePage(page) {
  const { farm, signal } = page;
  const onchange = () => {
    setAddress(page.path, { period: period.value });
    refresh();
  };
  const options = Object.entries(PERIODS).map(([key, [text]]) => [key, text]);
  const period = select({ "aria-label": "Period", onchange }, options);
  period.value = Object.hasOwn(PERIODS, page.query.period) ? page.query.period : options[0][0];
  const [chart, table, stored] = [h(".card.usage-chart", loading()), h(".card.list"), h("span")];
  const editBudget = farm.admin && ((owner, budget) => openBudgetDialog(owner, budget, refresh));

  const refresh = poll(page, async () => {
    const days = daysOf(period.value);
    const [{ items }, budgets, tokens, overview] = await Promise.all([
      get("usage", days, signal),
      get("budgets", {}, signal),
      farm.admin ? get("tokens", {}, signal) : { items: [] },
      get("farm", {}, signal),
    ]);
    const named = [farm, ...items, ...budgets.items, ...tokens.items].map(({ owner }) => owner);
    const owners = [...new Set(named)].sort();
    const colorOf = workerColors(owners);
    renderIfChanged(chart, [items, days, owners], () =>
      items.length
        ? usageChart(items, days.since, days.until, colorOf)
        : emptyState("layers", "No usage", "Nothing was rendered in this period."),
    );
    renderIfChanged(table, [items, budgets, owners], () =>
      ownerTable(owners, items, budgets.items, colorOf, editBudget),
    );
    stored.textContent = `Your jobs and uploaded files take ${formatBytes(overview.stored_bytes)}.`;
    return 5000;
  });

  const saveCsv = () => saveFile("usage", { ...daysOf(period.value), format: "csv" }, () => {});
  const deleteUnused = () =>
    openDeletionDialog({
      path: "assets",
      query: { unused: true, until: new Date().toISOString() },
      noun: "file",
      text: "Only your uploads that no stored job refers to are deleted.",
      onDeleted: refresh,
    });
  return h(
    ".page",
    heading(
      "Usage",
      "Days are in UTC. Deleted jobs still count.",
      period,
      button("Download CSV", "download", saveCsv),
    ),
    chart,
    table,
    h(".card.storage", stored, button("Delete unused files", "trash", deleteUnused)),
  );
}
