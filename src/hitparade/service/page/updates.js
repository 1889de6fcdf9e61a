// Keeps a board current: by server-sent events where they get through, and otherwise by polling.

import { ApiError, parse } from "./api.js";
import { authorization } from "./token.js";

const SILENCE_MS = 25_000; // the service sends something every 10 s, unless a proxy holds it back
const RESUBSCRIBE_MS = 5_000;
const [SHORTEST_PAUSE, USUAL_PAUSE, LONGEST_PAUSE] = [1, 5, 30]; // seconds

/**
 * Calls `refresh(pushed, signal)` whenever there may be news, one call at a time, until `signal` ends it.
 * `pushed` is the subscription's last board or ApiError, or null while there is none, and `refresh` must ask.
 * `source()` gives the address to subscribe to, if any, and `tick()` the seconds between two polls.
 */
export async function keepUp({ refresh, source, tick }, signal) {
  let [pushed, isDue, subscribeAt, wake] = [null, false, 0, null];
  const take = (news) => {
    [pushed, isDue] = [news, true];
    wake?.();
  };
  while (!signal.aborted) {
    isDue = false;
    await refresh(pushed, signal);
    if (!signal.aborted && Date.now() >= subscribeAt && source()) {
      subscribeAt = Infinity;
      subscribe(source(), take, signal).then(() => {
        subscribeAt = Date.now() + RESUBSCRIBE_MS;
        if (pushed) take(null);
      });
    }
    const pause = pushed ? USUAL_PAUSE : Math.min(Math.max(tick() ?? USUAL_PAUSE, SHORTEST_PAUSE), LONGEST_PAUSE);
    if (!isDue) await new Promise((resolve) => setTimeout((wake = resolve), pause * 1000));
  }
}

/** Returns a function that starts `follow(signal)` anew. A hidden tab follows nothing, since reads keep a board hot. */
export function whileSeen(follow) {
  let running;
  const restart = () => {
    running?.abort();
    running = new AbortController();
    if (!document.hidden) follow(running.signal);
  };
  for (const name of ["online", "offline"]) addEventListener(name, restart);
  document.addEventListener("visibilitychange", restart);
  return restart;
}

/** EventSource cannot send a token, so this reads the stream itself. It returns when that ends, for any reason. */
async function subscribe(url, take, signal) {
  const silence = new AbortController();
  const expect = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let [timer, rest, board] = [expect(), "", null];
  try {
    const either = AbortSignal.any([signal, silence.signal]);
    const response = await fetch(url, { headers: authorization(), cache: "no-store", signal: either });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk; response.ok && !(chunk = await reader.read()).done; ) {
      clearTimeout(timer);
      timer = expect();
      const events = (rest + chunk.value).split("\n\n");
      rest = events.pop();
      for (const [, name, text] of events.map((event) => /^event: (\w+)\ndata: (.*)$/s.exec(event)).filter(Boolean)) {
        const data = parse(text);
        if (name === "problem") take(new ApiError(data.status, data.error));
        else take((board = name === "stamp" ? { ...board, ...data } : data));
      }
    }
  } catch {
    // The next poll says what is wrong.
  } finally {
    clearTimeout(timer);
  }
}
