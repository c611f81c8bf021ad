// From dropped files to a scene's `assets`.

import { post, upload } from "../api.js";
import { percent } from "../format.js";
import { sha256 } from "./sha256.js";

export const MODEL = /\.(gltf|glb|obj|ply|stl|dae|scn|off)$/i;
export const SCENE = /\.json$/i;
// What a model may refer to. Nothing else in a folder leaves the user's machine unless named.
const COMPANION = /\.(mtl|bin|glbin|glbuf|png|jpe?g|webp|tga|bmp|gif|tiff?|exr|hdr|ktx2|dds|ppm)$/i;

const hashes = new WeakMap();
const fold = (name) =>
  name
    .replaceAll("\\", "/")
    .replace(/^(\.\/)+/, "")
    .normalize()
    .toLowerCase();
export const baseName = (path) => path.split("/").at(-1);

async function* walk(entry) {
  if (entry.isFile)
    return yield [entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))];
  const reader = entry.createReader();
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    for (const child of some) if (!child.name.startsWith(".")) yield* walk(child);
  }
}

export const picked = (files) =>
  [...files].map((file) => [file.webkitRelativePath || file.name, file]);

/** [path, file] pairs. */
export async function dropped(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const found = entries.length ? [] : picked(transfer.files);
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
export function needed(document, files, main) {
  const pool = [...files].map(([path, file]) => [relative(path, main), file]);
  const chosen = new Map();
  for (const name of new Set(namedFiles(document))) {
    const alike = pool.filter(([path]) => baseName(fold(path)) === baseName(fold(name)));
    const match =
      alike.find(([path]) => fold(path) === fold(name)) ?? (alike.length === 1 && alike[0]);
    if (match) chosen.set(name, match[1]);
  }
  const [names, taken] = [[...chosen.keys()], new Set(chosen.values())];
  const refers = names.some((name) => MODEL.test(name) && !/\.(stl|off)$/i.test(name));
  const includes = names.some((name) => /\.scn$/i.test(name));
  for (const [path, file] of pool) {
    if (refers && (COMPANION.test(path) || (includes && MODEL.test(path) && !taken.has(file))))
      chosen.set(path, file);
  }
  return chosen;
}

/** Upload what the farm lacks, and give each name's hash. */
export async function uploaded(chosen, say, signal) {
  for (const [name, file] of chosen) {
    if (hashes.has(file)) continue;
    say(`Reading ${name}`);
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
      (sent) => say(`Uploading ${file.name}, ${percent(sent / (file.size || 1))}`),
      signal,
    );
  }
  return Object.fromEntries([...chosen].map(([name, file]) => [name, hashes.get(file)]));
}
