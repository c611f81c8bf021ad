// The files that the user has dropped or chosen, and which of them a scene or a model means.

import {
  baseName,
  dirName,
  foldPath,
  isDependency,
  isModel,
  relativePath,
  sharedSuffixLength,
} from "./paths.js";

/** The files of one drop. Each entry is {path, file, drop}. */
export class Drop {
  #byBaseName = new Map();

  constructor(pairs, farm) {
    this.entries = pairs
      .filter(([path]) => !/(^|\/)(\.|__MACOSX\/)/.test(path))
      .map(([path, file]) => ({ path, file, drop: this }));
    this.models = this.entries.filter(({ path }) => isModel(path, farm));
    for (const entry of this.entries)
      this.#byBaseName.set(foldPath(baseName(entry.path)), [...this.named(entry.path), entry]);
  }

  /** The entries with this path's file name, in any folder. */
  named(path) {
    return this.#byBaseName.get(foldPath(baseName(path))) ?? [];
  }

  at(path) {
    return this.named(path).find((entry) => foldPath(entry.path) === foldPath(path));
  }

  /** The entry whose path ends most like this one, unless two tie. */
  closestTo(path) {
    const score = (entry) => sharedSuffixLength(foldPath(entry.path), foldPath(path));
    const [best, next] = this.named(path).toSorted((a, b) => score(b) - score(a));
    return next && score(next) === score(best) ? undefined : best;
  }
}

async function* walk(entry) {
  const promised = (method, target) =>
    new Promise((...callbacks) => method.call(target, ...callbacks));
  if (entry.isFile) return yield [entry.fullPath.slice(1), await promised(entry.file, entry)];
  const reader = entry.createReader();
  for (let children; (children = await promised(reader.readEntries, reader)).length;) {
    for (const child of children) if (!child.name.startsWith(".")) yield* walk(child);
  }
}

/** Lists a file input's files as [path, file] pairs. */
export const pickedFiles = (files) =>
  [...files].map((file) => [file.webkitRelativePath || file.name, file]);

/** Lists a drop's files, and those in its folders, as [path, file] pairs. */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const found = entries.length ? [] : pickedFiles(transfer.files);
  for (const entry of entries) for await (const pair of walk(entry)) found.push(pair);
  return found;
}

export const isLoose = (entry) => !entry.path.includes("/");

/** Looks for a file where the command line would: at each candidate path from the referrer. */
function findBesideReferrer(candidates, referrer) {
  for (const name of candidates) {
    const relative = relativePath(name, dirName(referrer.name));
    const entry = referrer.entry.drop.at(`${dirName(referrer.entry.path)}/${relative}`);
    if (entry) return { name, entry };
  }
}

/**
 * Finds a file that the scene names. Returns {name, entry}, with the name for `assets`.
 * `source` is the entry of the scene's own file, if it has one. A later drop overrides an earlier.
 */
export function findSceneFile(name, drops, source, farm) {
  // A model's own textures stand in for the scene's only as a last resort.
  const isLastResort = (drop) =>
    drop.models.length && drop !== source?.drop && !isModel(name, farm);
  for (const drop of drops.toReversed().sort((a, b) => !!isLastResort(a) - !!isLastResort(b))) {
    const exact = drop === source?.drop && findBesideReferrer([name], { name: "", entry: source });
    const entry = exact ? exact.entry : drop.closestTo(name);
    if (entry) return { name, entry };
  }
}

/**
 * Finds a file that a model refers to, in the model's drop or a later one that brought no model.
 * `referrer` is {name, entry, modelDrop}; it has only a name if the file is on the farm.
 */
export function findReferencedFile(candidates, referrer, drops, farm) {
  const { modelDrop } = referrer;
  const usable = drops
    .slice(Math.max(0, drops.indexOf(modelDrop)))
    .filter((drop) => drop === modelDrop || !drop.models.length);
  for (const drop of usable.reverse()) {
    const isReferrersDrop = drop === referrer.entry?.drop;
    let match = isReferrersDrop && findBesideReferrer(candidates, referrer);
    const entry = !match && drop.closestTo(candidates[0]);
    if (entry && (!isReferrersDrop || isLoose(entry))) match = { name: candidates[0], entry };
    // A stranger's model must not be able to upload other kinds of file from the user's folder.
    const { path } = match?.entry ?? {};
    if (match && (isDependency(path) || isModel(path, farm) || isLoose(match.entry))) return match;
  }
}
