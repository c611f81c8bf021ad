// Formatting of numbers, times and job summaries.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const formatInteger = (number) => number.toLocaleString("en");
export const formatCompact = (number) => short.format(number);
export const pluralize = (number, noun) =>
  `${formatInteger(number)} ${noun}${number === 1 ? "" : "s"}`;
export const formatPercent = (fraction) => `${Math.floor(fraction * 100)}%`;
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const asSentence = (text) => capitalize(text) + (/[.!?]$/.test(text) ? "" : ".");
export const label = (key) => capitalize(key.replaceAll("_", " "));
export const formatDateTime = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function formatDuration(seconds) {
  if (seconds < 9.95) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const total = Math.round(seconds);
  if (total < 60) return `${total} s`;
  if (total < 3600) return `${Math.floor(total / 60)} min ${total % 60} s`;
  return `${Math.floor(total / 3600)} h ${Math.floor(total / 60) % 60} min`;
}

/** Budgets are in hours, so longer times are too. */
export const formatCpuTime = (seconds) =>
  seconds < 3600
    ? formatDuration(seconds)
    : `${(seconds / 3600).toLocaleString("en", { maximumFractionDigits: 1 })} h`;

export function formatBytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function timeAgo(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString([], { dateStyle: "medium" });
}

export const hasEnded = ({ status }) => ["succeeded", "failed", "cancelled"].includes(status);
export const hasImage = (job) => job.preview_version > 0 || job.frames_done > 0;
/** A job that is cancelled or fails keeps only its finished frames. */
export const hasLostImage = (job) => hasEnded(job) && !job.frames_done;

/** The samples that the finished frames got, such as "1 to 64", or else those asked for. */
export function renderedSamples(job) {
  const { min, max } = job.samples_rendered ?? { min: job.samples, max: job.samples };
  return min === max ? formatInteger(min) : `${formatInteger(min)} to ${formatInteger(max)}`;
}

export const hasAllSamples = (job) => (job.samples_rendered?.min ?? job.samples) >= job.samples;

const samplesText = (job) =>
  hasAllSamples(job)
    ? pluralize(job.samples, "sample")
    : `${renderedSamples(job)} of ${pluralize(job.samples, "sample")}`;

export const jobSummary = (job) =>
  [
    `${job.width} × ${job.height}`,
    samplesText(job),
    ...(job.frames_total > 1 ? [pluralize(job.frames_total, "frame")] : []),
  ].join(" · ");

/** A job's progress and time left or, once it has ended, its result. */
export function progressText(job) {
  if (job.status === "succeeded") return `Rendered in ${formatDuration(job.stats.render_seconds)}`;
  if (job.status === "failed" || job.status === "cancelled")
    return `${label(job.status)} at ${formatPercent(job.progress)}`;
  if (job.finish_requested && job.status !== "paused")
    return `${formatPercent(job.progress)} · finishing early`;
  const timed = job.eta_seconds !== null && ["queued", "running"].includes(job.status);
  return formatPercent(job.progress) + (timed ? ` · ${formatDuration(job.eta_seconds)} left` : "");
}
