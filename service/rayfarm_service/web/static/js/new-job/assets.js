// Builds a scene's `assets`. The farm lists the files that the scene needs, the browser uploads
// those that it has, and both repeat until the uploads refer to nothing new.

import { post, upload } from "../api.js";
import { formatPercent } from "../format.js";
import { sceneOf } from "./documents.js";
import { findReferencedFile, findSceneFile } from "./drops.js";
import {
  dirName,
  isDependency,
  isSequence,
  isUdim,
  relativePath,
  segments,
  sequenceNames,
  tileNames,
} from "./paths.js";
import { sha256 } from "./sha256.js";

const MAX_ROUNDS = 12; // A scene, its model, a material file and its textures take four.

const hashes = new WeakMap();

export function withAssets(document, assets) {
  const scene = sceneOf(document);
  if (!Object.keys(assets).length) return document;
  const merged = { ...scene, assets: { ...scene.assets, ...assets } };
  return scene === document ? merged : { ...document, base: merged };
}

async function hashOf({ file, path }, setStatus) {
  if (!hashes.has(file)) {
    setStatus(`Reading ${path}`);
    try {
      hashes.set(file, await sha256(file));
    } catch {
      throw new Error(`${path} has changed or moved since you chose it. Drop it again.`);
    }
  }
  return hashes.get(file);
}

/** Uploads the files that the farm lacks, and tells whether there were any. */
async function uploadMissing(entries, { setStatus, signal }) {
  const byHash = new Map(entries.map((entry) => [hashes.get(entry.file), entry.file]));
  if (!byHash.size) return false;
  const { missing } = await post("assets/missing", { sha256: [...byHash.keys()] }, { signal });
  for (const hash of missing) {
    const file = byHash.get(hash);
    const onProgress = (sent) =>
      setStatus(`Uploading ${file.name}, ${formatPercent(sent / (file.size || 1))}`);
    await upload(hash, file, onProgress, signal);
  }
  return missing.length > 0;
}

/** Uploads entries under their own paths, and returns their `assets`. */
export async function uploadAll(entries, context) {
  const assets = {};
  for (const entry of entries) assets[entry.path] = await hashOf(entry, context.setStatus);
  await uploadMissing(entries, context);
  return assets;
}

/** With no worker to read a model, take every file near it that a model could refer to. */
function* possibleDependencies({ name, entry }, drops) {
  for (const drop of drops.slice(drops.indexOf(entry.drop))) {
    for (const other of drop.entries.filter(({ path }) => isDependency(path))) {
      const path = drop === entry.drop ? relativePath(other.path, dirName(entry.path)) : other.path;
      yield [segments(`${dirName(name)}/${path}`).join("/"), other];
    }
  }
}

/** Replaces the item of a UDIM set or a sequence by one for each file that is at hand, if any is. */
function withMembers(item, frames, draft, farm) {
  if (item.referrer || !(isUdim(item.name) || isSequence(item.name))) return item;
  const isAtHand = (name) =>
    Object.hasOwn(draft.restoredAssets, name) ||
    findSceneFile(name, draft.drops, draft.source, farm);
  if (isAtHand(item.name)) return item;
  const names = isUdim(item.name) ? tileNames(item.name) : sequenceNames(item.name, frames);
  const members = names.filter(isAtHand);
  const toItem = (name) => ({ ...item, name, candidates: [name], asset: item.asset && name });
  return members.length ? members.map(toItem) : item;
}

/** Matches one round's `items` with local files. Returns the new `assets`, and a row for each. */
async function matchItems({ items, complete }, frames, draft, context) {
  const [assets, rows, uploads, sources] = [{}, [], [], new Map()];
  async function add(name, entry) {
    assets[name] = await hashOf(entry, context.setStatus);
    uploads.push(entry);
  }
  for (const item of items.flatMap((each) => withMembers(each, frames, draft, context.farm))) {
    // The references of a file that has just been replaced are out of date.
    if (item.referrer && assets[item.referrer] !== draft.assets[item.referrer]) continue;
    const referrer = item.referrer && (sources.get(item.referrer) ?? { name: item.referrer });
    const match = referrer
      ? findReferencedFile(item.candidates, referrer, draft.drops, context.farm)
      : findSceneFile(item.name, draft.drops, draft.source, context.farm);
    const restored = item.candidates.find((name) => Object.hasOwn(draft.restoredAssets, name));
    if (match) {
      await add(match.name, match.entry);
      sources.set(match.name, {
        ...match,
        modelDrop: referrer ? referrer.modelDrop : match.entry.drop,
      });
    } else if (restored && !referrer?.modelDrop) {
      assets[restored] = draft.restoredAssets[restored];
    }
    rows.push({ ...item, entry: match?.entry });
  }
  // With no worker to say which of the restored files the models need, keep them all.
  for (const name of complete ? [] : Object.keys(draft.restoredAssets))
    assets[name] ??= draft.restoredAssets[name];
  for (const { name, entry, kind } of complete ? [] : rows.filter((row) => row.entry)) {
    if (kind !== "model") continue;
    for (const pair of possibleDependencies({ name, entry }, draft.drops)) await add(...pair);
  }
  return { assets, rows, uploads };
}

const haveSameEntries = (a, b) =>
  Object.keys(a).length === Object.keys(b).length &&
  Object.keys(a).every((key) => a[key] === b[key]);

/**
 * Updates `draft.assets`, and returns {rows, uploads, complete}: the farm's dependencies, each with
 * its local `entry` if it has one; the entries in use; and whether a worker read the models.
 */
export async function resolveAssets(document, draft, context) {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const body = withAssets(document, draft.assets);
    const listing = await post("dependencies", body, { signal: context.signal });
    const frames = sceneOf(document).animation?.frames ?? 1;
    const { assets, rows, uploads } = await matchItems(listing, frames, draft, context);
    const isSettled =
      !(await uploadMissing(uploads, context)) && haveSameEntries(assets, draft.assets);
    draft.assets = assets;
    if (isSettled) return { rows, uploads, complete: listing.complete };
  }
  throw new Error(`The models include each other more than ${MAX_ROUNDS} levels deep.`);
}
