// Figures, as people read them.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const whole = (number) => number.toLocaleString("en");
export const compact = (number) => short.format(number);
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (fraction) => `${Math.floor(fraction * 100)}%`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (key) => capitalized(key.replaceAll("_", " "));
export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 9.95) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const total = Math.round(seconds);
  if (total < 60) return `${total} s`;
  if (total < 3600) return `${Math.floor(total / 60)} min ${total % 60} s`;
  return `${Math.floor(total / 3600)} h ${Math.floor(total / 60) % 60} min`;
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString([], { dateStyle: "medium" });
}

export const hasEnded = ({ status }) => ["succeeded", "failed", "cancelled"].includes(status);
export const hasPicture = (job) => job.preview_version > 0 || job.frames_done > 0;

export const outline = (job) =>
  [
    `${job.width} × ${job.height}`,
    counted(job.samples, "sample"),
    ...(job.frames_total > 1 ? [counted(job.frames_total, "frame")] : []),
  ].join(" · ");

/** What is left of a job, or what came of it. */
export function outlook(job) {
  if (job.status === "succeeded") return `Rendered in ${duration(job.stats.render_seconds)}`;
  if (job.status === "failed") return job.error;
  const timed = job.eta_seconds !== null && ["queued", "running"].includes(job.status);
  return percent(job.progress) + (timed ? ` · ${duration(job.eta_seconds)} left` : "");
}
