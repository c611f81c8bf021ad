// Downloads go through `fetch`, since a plain link can neither send the token nor show an error.

import { apiUrl, request } from "./api.js";
import { h } from "./dom.js";
import { formatBytes } from "./format.js";
import { token } from "./session.js";

// Past this, a download that needs no token is left to the browser, which streams it to disk.
const MAX_BUFFERED_BYTES = 512e6;
const TAR_BLOCK_BYTES = 512;

function fileName(headers) {
  const disposition = headers.get("Content-Disposition");
  const [, encoded, plain] = /filename(?:\*=utf-8''([^;]+)|="([^"]+)")/i.exec(disposition) ?? [];
  return plain ?? decodeURIComponent(encoded ?? "");
}

/** Saves a route's file, and returns its Blob, or null if the browser took the download over. */
export async function saveFile(path, query, onProgress) {
  const response = await request("GET", path, { query });
  let received = 0;
  const isTooLarge = () => received > MAX_BUFFERED_BYTES && !token();
  const counter = new TransformStream({
    transform(chunk, stream) {
      onProgress((received += chunk.length));
      if (isTooLarge()) stream.error();
      else stream.enqueue(chunk);
    },
  });
  let blob = null;
  try {
    blob = await new Response(response.body.pipeThrough(counter), response).blob();
  } catch {
    if (!isTooLarge())
      throw new Error(`The download broke off after ${formatBytes(received)}. Nothing was saved.`);
  }
  const href = blob ? URL.createObjectURL(blob) : apiUrl(path, query);
  h("a", { href, download: fileName(response.headers) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  return blob;
}

/** Reads the `manifest.json` of an archive. */
export async function readManifest(tar) {
  for (let offset = 0; offset < tar.size;) {
    const header = new Uint8Array(await tar.slice(offset, offset + TAR_BLOCK_BYTES).arrayBuffer());
    const field = (start, end) => String.fromCharCode(...header.slice(start, end)).split("\0")[0];
    const [start, size] = [offset + TAR_BLOCK_BYTES, parseInt(field(124, 136), 8)];
    if (field(0, 100) === "manifest.json")
      return JSON.parse(await tar.slice(start, start + size).text());
    offset = start + Math.ceil(size / TAR_BLOCK_BYTES) * TAR_BLOCK_BYTES;
  }
  throw new Error("The archive was saved, but it is cut short: it has no manifest.json.");
}
