// Calls the service. URLs are relative, so the pages work under a proxy's prefix.

import { authorization } from "./token.js";

const TIMEOUT_MS = 20_000;

let skew = 0;

/** `status` is 0 when there was no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** A 403 means a token of another role, or a route that is closed. */
  get isDenial() {
    return this.status === 401 || this.status === 403;
  }
}

/** Epoch seconds by the service's clock, since the viewer's may be wrong. */
export const now = () => Date.now() / 1000 + skew;

/** Leaves out the parameters that are null or empty. */
export function address(path, query) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0)));
  return search ? `${path}?${search}` : path;
}

// With no-cache the browser sends its ETag, and an unchanged board costs a 304.
export const get = (path, query, signal) => call(address(path, query), { cache: "no-cache" }, signal);

export const post = (path, body, signal) => call(path, { method: "POST", body: JSON.stringify(body) }, signal);

export const parse = (text) => JSON.parse(text, keepDigits);

async function call(url, options, signal) {
  let response, body;
  try {
    const either = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    response = await fetch(url, { ...options, headers: authorization(), signal: either });
    body = parse(await response.text());
  } catch {
    // Told apart below: no answer, or a proxy's own page.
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

/** Scores and large numbers stay text, because a double would round them. */
function keepDigits(key, value, context) {
  const isKept = typeof value === "number" && (key === "score" || Math.abs(value) > Number.MAX_SAFE_INTEGER);
  return isKept ? (context?.source ?? String(value)) : value;
}
