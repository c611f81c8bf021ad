// The one door to the farm. The token travels in a header, and so never in a URL.

const TOKEN = "rayfarm.token";

/** Sends "online", "offline" and "unauthorized". */
export const connection = new EventTarget();
const announce = (event) => connection.dispatchEvent(new Event(event));

export class ApiError extends Error {
  /** `status` is 0 when the farm did not answer. */
  constructor(status, detail, faults) {
    super(detail);
    this.status = status;
    this.faults = faults ?? [{ path: "", message: detail }];
  }

  get passing() {
    return this.status === 0 || [502, 503, 504].includes(this.status);
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function setToken(value, { remember = false } = {}) {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  if (value) (remember ? localStorage : sessionStorage).setItem(TOKEN, value);
}

export function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given]
      .flat()
      .filter((value) => (value ?? "") !== "")
      .map((value) => [name, value]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Relative, so that the dashboard also works under a proxy's path prefix. */
export const address = (path, query) => `v1/${path}${queryString(query)}`;

function unreachable() {
  announce("offline");
  return new ApiError(0, "The farm is not answering.");
}

function refusal(status, text) {
  let problem = {};
  try {
    problem = JSON.parse(text);
  } catch {
    // A proxy's error page.
  }
  const error = new ApiError(
    status,
    problem.detail ?? `The farm answered ${status}.`,
    problem.errors,
  );
  if (status === 401) announce("unauthorized");
  if (error.passing) announce("offline");
  return error;
}

async function request(method, path, { query, body, signal, headers = {} } = {}) {
  if (token()) headers.Authorization = `Bearer ${token()}`;
  if (body) headers["Content-Type"] = "application/json";
  let response, content;
  try {
    response = await fetch(address(path, query), {
      method,
      headers,
      signal,
      body: JSON.stringify(body),
    });
    content = await response.blob();
  } catch {
    signal?.throwIfAborted();
    throw unreachable();
  }
  if (!response.ok) throw refusal(response.status, await content.text());
  announce("online");
  return { content, headers: response.headers };
}

export async function call(method, path, options) {
  const text = await (await request(method, path, options)).content.text();
  options?.signal?.throwIfAborted();
  return text ? JSON.parse(text) : null;
}

export const get = (path, query, signal) => call("GET", path, { query, signal });
export const post = (path, body, options) => call("POST", path, { body, ...options });
export const getBlob = async (path, query, signal) =>
  (await request("GET", path, { query, signal })).content;

export async function download(path, query) {
  const link = document.createElement("a");
  if (path.endsWith("/archive") && !token()) {
    // With no header to send, the browser can stream it to disk, whatever its size.
    Object.assign(link, { href: address(path, query), download: "" }).click();
    return;
  }
  const { content, headers } = await request("GET", path, { query });
  const [, encoded, plain] = /filename(?:\*=utf-8''([^;]+)|="([^"]+)")/i.exec(
    headers.get("Content-Disposition"),
  );
  Object.assign(link, {
    href: URL.createObjectURL(content),
    download: plain ?? decodeURIComponent(encoded),
  }).click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** `fetch` cannot report an upload's progress. */
export function upload(sha256, file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const sending = new XMLHttpRequest();
    sending.open("PUT", address(`assets/${sha256}`));
    if (token()) sending.setRequestHeader("Authorization", `Bearer ${token()}`);
    sending.upload.onprogress = (event) => onProgress(event.loaded);
    sending.onload = () =>
      sending.status < 300 ? resolve() : reject(refusal(sending.status, sending.responseText));
    sending.onerror = () => reject(unreachable());
    sending.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => sending.abort());
    sending.send(file);
  });
}
