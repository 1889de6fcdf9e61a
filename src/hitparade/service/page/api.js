// Calls the service. URLs are relative, so the page works under a proxy's prefix.

import { boardQuery } from "./selection.js";
import { authorization } from "./token.js";

const TIMEOUT_MS = 20_000;

let skew = 0;

/** `status` is 0 when there was no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Epoch seconds by the service's clock, since the viewer's may be wrong. */
export const now = () => Date.now() / 1000 + skew;

export const readManifest = (signal) => get("v1/manifest", {}, signal);

export const readDimensions = (chart, signal) => get("v1/dimensions", { chart }, signal);

export const readPage = (selection, k, cursor, signal) =>
  get("v1/charts", { ...boardQuery(selection), k, ...(cursor && { cursor }) }, signal);

export const readHistory = async (selection, signal) =>
  get(`${itemPath(selection.item)}/history`, boardQuery(selection), signal);

export const readRanks = async (selection, signal) => get(`${itemPath(selection.item)}/ranks`, selection.place, signal);

function itemPath(id) {
  // A browser resolves these as steps of the path, however they are escaped.
  if (id === "." || id === "..") throw new ApiError(400, "A browser cannot ask about this id.");
  return `v1/items/${encodeURIComponent(id)}`;
}

async function get(path, query, signal) {
  const search = String(new URLSearchParams(query));
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, TIMEOUT_MS);
  let response, body;
  signal.addEventListener("abort", abort);
  try {
    // With no-cache the browser sends its ETag, and an unchanged board costs a 304.
    const options = { headers: authorization(), cache: "no-cache", signal: request.signal };
    response = await fetch(search ? `${path}?${search}` : path, options);
    body = JSON.parse(await response.text(), keepScores);
  } catch {
    // Told apart below: no answer, or a proxy's own page.
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
  signal.throwIfAborted();
  if (!response) throw new ApiError(0, "The service did not answer.");
  if (!response.ok || !body) {
    throw new ApiError(response.status, body?.error ?? `The answer could not be read (HTTP ${response.status}).`);
  }
  const ahead = (Date.parse(response.headers.get("Date")) - Date.now()) / 1000;
  skew = Math.abs(ahead) > 30 ? ahead : 0; // the header is coarse, and a cache may have held it
  return body;
}

/** Scores stay text, because a double would round the large ones. */
function keepScores(key, value, context) {
  return key === "score" && typeof value === "number" ? (context?.source ?? String(value)) : value;
}
