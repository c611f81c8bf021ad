// From dropped files to a scene's `assets`.

import { post, upload } from "../api.js";
import { formatPercent } from "../format.js";
import { sha256 } from "./sha256.js";

export const isModel = (path, farm) =>
  farm.model_extensions.some((extension) => path.toLowerCase().endsWith(extension));
export const SCENE = /\.json$/i;
// What a model may refer to. Nothing else in a folder leaves the user's machine unless named.
const DEPENDENCY =
  /\.(mtl|bin|glbin|glbuf|png|jpe?g|webp|tga|bmp|gif|tiff?|exr|hdr|ktx2|dds|ppm)$/i;

const hashes = new WeakMap();
const normalizeName = (name) =>
  name
    .replaceAll("\\", "/")
    .replace(/^(\.\/)+/, "")
    .normalize()
    .toLowerCase();
export const baseName = (path) => path.split("/").at(-1);

async function* walk(entry) {
  if (entry.isFile)
    return yield [
      entry.fullPath.slice(1),
      await new Promise((...callbacks) => entry.file(...callbacks)),
    ];
  const reader = entry.createReader();
  for (
    let entries;
    (entries = await new Promise((...callbacks) => reader.readEntries(...callbacks))).length;
  ) {
    for (const child of entries) if (!child.name.startsWith(".")) yield* walk(child);
  }
}

export const pickedFiles = (files) =>
  [...files].map((file) => [file.webkitRelativePath || file.name, file]);

/** [path, file] pairs. */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const found = entries.length ? [] : pickedFiles(transfer.files);
  for (const entry of entries) for await (const pair of walk(entry)) found.push(pair);
  return found;
}

function relative(path, main) {
  const [steps, folder] = [path.split("/"), main.split("/").slice(0, -1)];
  while (folder.length && folder[0] === steps[0]) [steps, folder].forEach((each) => each.shift());
  return [...folder.map(() => ".."), ...steps].join("/");
}

function* namedFiles(value) {
  for (const [key, child] of Object.entries(value ?? {})) {
    if (typeof child === "string" && /(^|\.)file$/.test(key)) yield child;
    else if (typeof child === "object" && !["vertices", "faces", "normals", "uvs"].includes(key))
      yield* namedFiles(child);
  }
}

/** The files that the document may need, by the names that it knows them by. */
export function requiredFiles(document, files, main, farm) {
  const pool = [...files].map(([path, file]) => [relative(path, main), file]);
  const chosen = new Map();
  for (const name of new Set(namedFiles(document))) {
    const sameName = pool.filter(
      ([path]) => baseName(normalizeName(path)) === baseName(normalizeName(name)),
    );
    const match =
      sameName.find(([path]) => normalizeName(path) === normalizeName(name)) ??
      (sameName.length === 1 && sameName[0]);
    if (match) chosen.set(name, match[1]);
  }
  const [names, taken] = [[...chosen.keys()], new Set(chosen.values())];
  const refers = names.entries((name) => isModel(name, farm));
  const includes = names.entries((name) => /\.scn$/i.test(name));
  for (const [path, file] of pool) {
    if (refers && (DEPENDENCY.test(path) || (includes && isModel(path, farm) && !taken.has(file))))
      chosen.set(path, file);
  }
  return chosen;
}

/** Upload what the farm lacks, and give each name's hash. */
export async function uploadAssets(chosen, setMessage, signal) {
  for (const [name, file] of chosen) {
    if (hashes.has(file)) continue;
    setMessage(`Reading ${name}`);
    hashes.set(file, await sha256(file));
  }
  const byHash = new Map([...chosen.values()].map((file) => [hashes.get(file), file]));
  const { missing } = byHash.size
    ? await post("assets/missing", { sha256: [...byHash.keys()] }, { signal })
    : { missing: [] };
  for (const hash of missing) {
    const file = byHash.get(hash);
    await upload(
      hash,
      file,
      (sent) => setMessage(`Uploading ${file.name}, ${formatPercent(sent / (file.size || 1))}`),
      signal,
    );
  }
  return Object.fromEntries([...chosen].map(([name, file]) => [name, hashes.get(file)]));
}
