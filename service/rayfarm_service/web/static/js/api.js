// The HTTP client. The token is sent only in the Authorization header, never in a URL.

import { connection, isTransientStatus, reportStatus } from "./connection.js";
import { token } from "./session.js";

const GET_TIMEOUT_MILLISECONDS = 30000; // So that a poll outlives a connection that died silently.

export class ApiError extends Error {
  /** `status` is 0 when the farm did not respond. */
  constructor(status, detail, issues, code) {
    super(detail);
    Object.assign(this, { status, code, issues: issues ?? [{ path: "", message: detail }] });
  }

  get isTransient() {
    return isTransientStatus(this.status);
  }
}

/** Makes the error that the farm's 422 would be, for issues found in the browser. */
export const validationError = (...issues) => new ApiError(422, issues[0].message, issues);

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

function networkError(signal) {
  if (signal?.aborted) return signal.reason;
  reportStatus(0);
  return new ApiError(0, "The farm is not answering.");
}

const proxyErrorText = (status) =>
  status === 413
    ? "A proxy in front of the farm refused a file as too large. In nginx, raise client_max_body_size."
    : `The farm, or a proxy in front of it, answered ${status}.`;

function httpError(status, text, sentToken) {
  let problem = {};
  try {
    problem = JSON.parse(text);
  } catch {
    // A proxy's error page.
  }
  const detail = problem.detail ?? proxyErrorText(status);
  if (status === 401 && sentToken === token())
    connection.dispatchEvent(new CustomEvent("unauthorized", { detail: sentToken && detail }));
  return new ApiError(status, detail, problem.errors, problem.code);
}

/** Returns a successful response, whose body is still to be read. Throws an ApiError otherwise. */
export async function request(method, path, options = {}) {
  const { query, body, signal, timeout, bearer = token() } = options;
  const headers = { ...options.headers };
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  if (body) headers["Content-Type"] = "application/json";
  const signals = [signal, timeout && AbortSignal.timeout(timeout)].filter(Boolean);
  const init = { method, headers, body: JSON.stringify(body), signal: AbortSignal.any(signals) };
  const response = await orNetworkError(fetch(apiUrl(path, query), init), signal);
  reportStatus(response.status);
  if (response.ok) return response;
  throw httpError(response.status, await orNetworkError(response.text(), signal), bearer);
}

const orNetworkError = (promise, signal) =>
  promise.catch(() => Promise.reject(networkError(signal)));

export async function call(method, path, options = {}) {
  const text = await orNetworkError((await request(method, path, options)).text(), options.signal);
  options.signal?.throwIfAborted();
  return text ? JSON.parse(text) : null;
}

export const get = (path, query, signal) =>
  call("GET", path, { query, signal, timeout: GET_TIMEOUT_MILLISECONDS });
export const post = (path, body, options) => call("POST", path, { body, ...options });
export const getBlob = async (path, query, signal) =>
  orNetworkError((await request("GET", path, { query, signal })).blob(), signal);

/** Uploads an asset. It uses XMLHttpRequest because `fetch` cannot report upload progress. */
export function upload(sha256, file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const [xhr, bearer] = [new XMLHttpRequest(), token()];
    xhr.open("PUT", apiUrl(`assets/${sha256}`));
    if (bearer) xhr.setRequestHeader("Authorization", `Bearer ${bearer}`);
    xhr.upload.onprogress = (event) => onProgress(event.loaded);
    xhr.onload = () => {
      reportStatus(xhr.status);
      if (xhr.status < 300) resolve();
      else reject(httpError(xhr.status, xhr.responseText, bearer));
    };
    xhr.onerror = xhr.onabort = () => reject(networkError(signal));
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(file);
  });
}
