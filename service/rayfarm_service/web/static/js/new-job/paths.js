// File paths, with forward slashes, and what their extensions say.

// Nothing else in a dropped folder leaves the user's machine, unless the scene itself names it.
const DEPENDENCY =
  /\.(mtl|mtlx|bin|glbin|glbuf|png|jpe?g|webp|tga|bmp|gif|tiff?|exr|hdr|ktx2|dds|ppm|pfm|serialized|vol|spd|ies|np[yz])$/i;

export const isDependency = (path) => DEPENDENCY.test(path);
export const isJson = (path) => /\.json$/i.test(path);
export const isHdrImage = (path) => /\.(hdr|exr)$/i.test(path);
export const isModel = (path, farm) =>
  farm.model_extensions.some((extension) => path.toLowerCase().endsWith(extension));

export const fileTypeOf = (path, farm) =>
  farm.file_types.find(({ extensions }) => extensions.some((e) => path.toLowerCase().endsWith(e)));

export const isUdim = (path) => /<UDIM>/i.test(path);

/** Names every tile that a UDIM set may have: 1001 to 2000. */
export const tileNames = (path) =>
  Array.from({ length: 1000 }, (_, index) => path.replace(/<UDIM>/gi, 1001 + index));

const FRAME_NUMBER = /#+(?=[^#/]*$)/;

export const isSequence = (path) => FRAME_NUMBER.test(path);

/** Names the files of a numbered sequence that so many frames may read: one more at each end. */
export const sequenceNames = (path, frames) =>
  Array.from({ length: Math.min(frames, 100000) + 2 }, (_, frame) =>
    path.replace(FRAME_NUMBER, (run) => String(frame).padStart(run.length, "0")),
  );

/** Splits a path, resolving "." and "..". */
export function segments(path) {
  const result = [];
  for (const segment of path.split(/[\\/]/)) {
    if (segment === ".." && (result.at(-1) ?? "..") !== "..") result.pop();
    else if (segment && segment !== ".") result.push(segment);
  }
  return result;
}

/** Makes the paths of one file on Windows or macOS compare equal. */
export const foldPath = (path) => segments(path).join("/").normalize().toLowerCase();

export const baseName = (path) => segments(path).at(-1) ?? "";
export const dirName = (path) => segments(path).slice(0, -1).join("/");
export const stem = (path) => baseName(path).replace(/\.\w+$/, "");

export function relativePath(path, folder) {
  const [to, from] = [segments(path), segments(folder)];
  while (from.length && from[0] === to[0]) [to, from].forEach((each) => each.shift());
  return [...from.map(() => ".."), ...to].join("/");
}

/** Counts the trailing segments that two folded paths share. */
export function sharedSuffixLength(first, second) {
  const [a, b] = [first, second].map((path) => path.split("/").reverse());
  const firstDifference = a.findIndex((segment, index) => segment !== b[index]);
  return firstDifference < 0 ? a.length : firstDifference;
}

/** Names the first few of some dropped files, for a message. */
export function listNames(entries) {
  const names = entries.slice(0, 3).map(({ path }) => baseName(path));
  return names.join(", ") + (entries.length > 3 ? ` and ${entries.length - 3} more` : "");
}
