// Archives and other programs' scenes, which the farm turns into scenes of its own format.

import { post } from "../api.js";
import { uploadAll } from "./assets.js";
import { fileTypeOf, isDependency } from "./paths.js";

/** An entry inside an archive is {path, drop, archive}, where `archive` is the archive's entry. */
export const needsConversion = (entry, farm) =>
  Boolean(entry.archive) || ["scene", "archive"].includes(fileTypeOf(entry.path, farm)?.kind);

/** An archive needs only itself. A scene may name any file of a kind that scenes use. */
function filesNeededBy(entry, farm) {
  const source = entry.archive ?? entry;
  if (fileTypeOf(source.path, farm).kind === "archive") return [source];
  return entry.drop.entries.filter(({ path }) => {
    const type = fileTypeOf(path, farm);
    return type ? type.kind !== "archive" && !type.refusal : isDependency(path);
  });
}

/** Returns {scene, warnings, choices}. `scene` is null if one of the `choices` must be picked. */
export async function convert(entry, farm, context) {
  const { refusal } = fileTypeOf(entry.path, farm) ?? {};
  if (refusal) throw new Error(`${entry.path}: ${refusal}.`);
  const assets = await uploadAll(filesNeededBy(entry, farm), context);
  context.setStatus(`Opening ${entry.path}`);
  const result = await post("conversions", { file: entry.path, assets }, { signal: context.signal });
  const isRefused = (path) => Number(Boolean(fileTypeOf(path, farm)?.refusal));
  const choices = result.choices
    .toSorted((a, b) => isRefused(a) - isRefused(b))
    .map((path) => ({ path, drop: entry.drop, archive: entry.archive ?? entry }));
  return { ...result, choices };
}
