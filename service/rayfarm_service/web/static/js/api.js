// The HTTP client. The token is sent only in the Authorization header, never in a URL.

const TOKEN_KEY = "rayfarm.token";

/** Emits "online", "offline" and "unauthorized". */
export const connection = new EventTarget();
const emit = (event) => connection.dispatchEvent(new Event(event));

export class ApiError extends Error {
  /** `status` is 0 when the farm did not respond. */
  constructor(status, detail, issues) {
    super(detail);
    this.status = status;
    this.issues = issues ?? [{ path: "", message: detail }];
  }

  get isTransient() {
    return this.status === 0 || [502, 503, 504].includes(this.status);
  }
}

export const token = () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

export function setToken(value, { remember = false } = {}) {
  sessionStorage.removeItem(TOKEN_KEY);
  localStorage.removeItem(TOKEN_KEY);
  if (value) (remember ? localStorage : sessionStorage).setItem(TOKEN_KEY, value);
}

export function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => (value ?? "") !== "")
      .map((value) => [name, value]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Relative, so that the dashboard also works under a proxy's path prefix. */
export const apiUrl = (path, query) => `v1/${path}${queryString(query)}`;

function networkError() {
  emit("offline");
  return new ApiError(0, "The farm is not answering.");
}

function httpError(status, text) {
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
  if (status === 401) emit("unauthorized");
  if (error.isTransient) emit("offline");
  return error;
}

async function request(method, path, { query, body, signal, headers = {} } = {}) {
  if (token()) headers.Authorization = `Bearer ${token()}`;
  if (body) headers["Content-Type"] = "application/json";
  let response, content;
  try {
    response = await fetch(apiUrl(path, query), {
      method,
      headers,
      signal,
      body: JSON.stringify(body),
    });
    content = await response.blob();
  } catch {
    signal?.throwIfAborted();
    throw networkError();
  }
  if (!response.ok) throw httpError(response.status, await content.text());
  emit("online");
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
    Object.assign(link, { href: apiUrl(path, query), download: "" }).click();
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

/** Uploads an asset. It uses XMLHttpRequest because `fetch` cannot report upload progress. */
export function upload(sha256, file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open("PUT", apiUrl(`assets/${sha256}`));
    if (token()) xhr.setRequestHeader("Authorization", `Bearer ${token()}`);
    xhr.upload.onprogress = (event) => onProgress(event.loaded);
    xhr.onload = () =>
      xhr.status < 300 ? resolve() : reject(httpError(xhr.status, xhr.responseText));
    xhr.onerror = () => reject(networkError());
    xhr.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(file);
  });
}
