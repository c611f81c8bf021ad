// CPU time by day, as columns stacked by owner.

import { h } from "../dom.js";
import { formatCpuTime } from "../format.js";

const DAY_MILLISECONDS = 86400e3;
const MAX_DAILY_COLUMNS = 124; // A longer period has a column for each month.

export const isoDay = (time) => new Date(time).toISOString().slice(0, 10);
export const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);

/** Lists the starts of the `day`s that the columns gather: days, or months such as "2025-03". */
function columnKeys(since, until) {
  const length = (Date.parse(until) - Date.parse(since)) / DAY_MILLISECONDS + 1;
  const days = Array.from({ length }, (_, n) => isoDay(Date.parse(since) + n * DAY_MILLISECONDS));
  return length > MAX_DAILY_COLUMNS ? [...new Set(days.map((day) => day.slice(0, 7)))] : days;
}

export function usageChart(items, since, until, colorOf) {
  const keys = columnKeys(since, until);
  const columns = keys.map((key) => items.filter(({ day }) => day.startsWith(key)));
  const peak = Math.max(...columns.map((column) => sum(column, "cpu_seconds")));
  const segments = (column, key) =>
    [...new Set(column.map(({ owner }) => owner))].sort().map((owner) => {
      const own = column.filter((item) => item.owner === owner);
      const seconds = sum(own, "cpu_seconds");
      return h("i", {
        title: `${key}, ${owner}: ${formatCpuTime(seconds)}`,
        style: { height: `${(100 * seconds) / (peak || 1)}%`, "--color": colorOf(owner) },
      });
    });
  const unit = keys[0].length > 7 ? "day" : "month";
  const summary = `CPU time by ${unit}, up to ${formatCpuTime(peak)}`;
  return [
    h("h3", summary),
    h(
      ".columns",
      { role: "img", "aria-label": summary },
      columns.map((column, index) => h("div", segments(column, keys[index]))),
    ),
    h(".axis.muted", h("span", keys[0]), h("span", keys.at(-1))),
  ];
}
