// Uploads a draft's files and has the farm open them, to learn whether the job would start.

import { post, validationError } from "../api.js";
import { formatBytes, formatInteger, pluralize } from "../format.js";
import { resolveAssets, withAssets } from "./assets.js";
import { isBatch } from "./documents.js";

/** Several of a model's references may mean one file. */
function uniqueRows(rows) {
  const byFile = new Map(rows.map((row) => [row.asset ?? row.candidates[0], row]));
  return [...byFile.values()];
}

export async function findFiles(document, draft, context) {
  const { rows, uploads, complete } = await resolveAssets(document, draft, context);
  const used = new Set(rows.map((row) => row.entry));
  const unused = draft.drops
    .flatMap((drop) => drop.entries)
    .filter((entry) => !used.has(entry) && entry !== draft.source && entry !== draft.opened);
  return { rows: uniqueRows(rows), uploads: [...new Set(uploads)], unused, complete };
}

export const missingFiles = (files) => files.rows.filter((row) => !row.asset);

/** Returns {route, body, check}: the request that submits the draft, and the farm's check of it. */
export async function checkDocument(document, draft, files, signal) {
  const inScene = (path, variant) => (isBatch(document) && !variant ? `base.${path}` : path);
  const issues = missingFiles(files)
    .filter((row) => !row.referrer)
    .map(({ name, path, variant }) => ({
      path: inScene(path, variant),
      variant,
      message: `${name} is missing. Drop it here.`,
    }));
  if (issues.length) throw validationError(...issues);
  const body = withAssets(document, draft.assets);
  const check = await post("checks", body, { signal });
  return { route: isBatch(document) ? "batches" : "jobs", body, check };
}

/** The status line. `check` is null if the draft has an error. */
export function statusText(files, check) {
  const missing = files ? missingFiles(files).length : 0;
  const missingText = missing > 0 && `${pluralize(missing, "file")} missing`;
  if (!check) return ["Not ready", missingText].filter(Boolean).join(" · ");
  const size = files.uploads.reduce((sum, { file }) => sum + file.size, 0);
  const count = Math.max(files.uploads.length, files.rows.length - missing);
  const verdict = missing ? "Incomplete" : "Valid";
  const isPartial = check.scenes_opened > 0 && check.scenes_opened < check.scenes;
  return [
    check.scenes_opened ? verdict : "Not checked: no worker is ready to open the scene",
    isPartial &&
      `${formatInteger(check.scenes_opened)} of ${pluralize(check.scenes, "variant")} opened`,
    missingText,
    count > 0 &&
      pluralize(count, "file") + (count === files.uploads.length ? `, ${formatBytes(size)}` : ""),
  ]
    .filter(Boolean)
    .join(" · ");
}
