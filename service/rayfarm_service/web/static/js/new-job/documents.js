// Scene and batch documents: making one from a dropped file, and choosing that file.

import { get, validationError } from "../api.js";
import { findSceneFile, isLoose } from "./drops.js";
import { formatJson, parseJson } from "./json.js";
import {
  baseName,
  dirName,
  fileTypeOf,
  foldPath,
  isHdrImage,
  isJson,
  isModel,
  isUdim,
  segments,
  stem,
  tileNames,
} from "./paths.js";

const MARKER_BYTES = 1 << 20;
const SCENE_CONTENT = ["objects", "lights", "environment"];

export const isBatch = (document) => "base" in document || "variants" in document;

/** Returns the scene: a batch has it under `base`. */
export function sceneOf(document) {
  const scene = isBatch(document) ? document.base : document;
  if (typeof scene === "string") {
    const message = `${scene} is missing. Drop it here, with the files that it needs.`;
    throw validationError({ path: "base", message });
  }
  if (scene?.constructor !== Object)
    throw validationError({ path: "base", message: "should be a scene, or the name of a file" });
  return scene;
}

async function readText({ path, file }) {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 text. Save it as UTF-8, and drop it again.`);
  }
}

/** Returns the editor's text for a model, a scene or a batch file, named after it by default. */
export async function textOf(entry, farm) {
  const name = stem(entry.path);
  if (isModel(entry.path, farm))
    return formatJson({ name, objects: [{ type: "model", file: baseName(entry.path) }] });
  const text = await readText(entry);
  try {
    return formatJson({ name, ...parseJson(text).document });
  } catch {
    return text; // The editor marks the error.
  }
}

/** If a batch's `base` is the path of a dropped file, returns {entry, scene} for that file. */
export async function readBase(document, draft, farm) {
  const path = document.base;
  const entry =
    typeof path === "string" && findSceneFile(path, draft.drops, draft.source, farm)?.entry;
  if (!entry) return null;
  try {
    return { entry, scene: parseJson(await textOf(entry, farm)).document };
  } catch (error) {
    const line = error.issues?.[0].line;
    const where = line === undefined ? path : `${path}, line ${line + 1}`;
    throw validationError({ path: "base", message: `${where}: ${error.message}` });
  }
}

/** Tells a batch or a scene from other JSON, such as a model's metadata. */
async function kindOfJson({ file }, farm, sceneKeys) {
  if (file.size > farm.limits.max_body_bytes) return "other";
  const text = await file.text();
  let document;
  try {
    document = Object(JSON.parse(text));
  } catch {
    return /"(objects|variants)"\s*:/.test(text) ? "scene" : "other";
  }
  if (document.base && Array.isArray(document.variants)) return "batch";
  const keys = Object.keys(document);
  const isMostlyKnown = keys.filter((key) => sceneKeys.includes(key)).length > keys.length / 2;
  const hasContent = SCENE_CONTENT.some((key) => document[key] instanceof Object);
  return isMostlyKnown && hasContent ? "scene" : "other";
}

/** Tells a main scene from an included part, and from other files with its extension. */
async function isMainScene({ path, file }, farm) {
  const type = fileTypeOf(path, farm);
  if (type?.kind !== "scene") return false;
  return !type.marker || new RegExp(type.marker).test(await file.slice(0, MARKER_BYTES).text());
}

/** Lists the files of a drop that can be opened, as {entry, kind}, with the likeliest first. */
export async function openableFiles(drop, farm, signal) {
  const found = drop.models.map((entry) => ({ entry, kind: "model" }));
  for (const entry of drop.entries) {
    const kind = fileTypeOf(entry.path, farm)?.refusal ? "refused" : "scene";
    if (await isMainScene(entry, farm)) found.push({ entry, kind });
  }
  const jsonFiles = drop.entries.filter(({ path }) => isJson(path));
  const sceneKeys = jsonFiles.length && Object.keys((await get("schema", {}, signal)).properties);
  for (const entry of jsonFiles)
    found.push({ entry, kind: await kindOfJson(entry, farm, sceneKeys) });
  const rank = ({ kind }) => ["batch", "scene", "model", "refused", "other"].indexOf(kind);
  const depth = ({ entry }) => segments(entry.path).length;
  return found.sort(
    (a, b) => rank(a) - rank(b) || depth(a) - depth(b) || a.entry.path.localeCompare(b.entry.path),
  );
}

/** Lists the file names in a document's strings. It needs no valid JSON. */
export function mentionedFileNames(text) {
  const strings = text.match(/"[^"\n]*\.\w+"/g) ?? [];
  const names = strings.map((string) => foldPath(baseName(string.slice(1, -1))));
  return new Set(names.flatMap((name) => (isUdim(name) ? tileNames(name) : name)));
}

/** Picks the environment map among a drop's unused files, if there is just one likely file. */
export function likelyEnvironment(unused, source, scene) {
  const isBesideModel = (entry) =>
    entry.drop === source?.drop && dirName(entry.path) === dirName(source.path);
  // A scene file has made its own choice, and an EXR in a folder of textures is a texture.
  const isLikely = (entry) =>
    entry.drop === source?.drop && isJson(source.path)
      ? isLoose(entry) && !scene.environment
      : isLoose(entry) || isBesideModel(entry) || /\.hdr$/i.test(entry.path);
  const found = unused.filter((entry) => isHdrImage(entry.path) && isLikely(entry));
  return found.length === 1 ? found[0] : null;
}

export function setEnvironmentFile(scene, file) {
  const { scale, rotation, backdrop, light_group } = scene.environment ?? {};
  scene.environment = { file, scale, rotation, backdrop, light_group };
}
