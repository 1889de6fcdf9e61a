// Says why boards are old or missing.

import { get } from "./api.js";
import { moment } from "./format.js";

const LIFE_MS = 5_000;

const WORDS = {
  redis_down: () => ["Redis is not answering", "The charts go on once it is back."],
  stream_stopped: (since) => ["The stream has stopped", `It last published on ${moment(since)}. Until it is started, only a batch run brings new events.`],
  overdue: (since) => ["An update is overdue", `The charts were last published on ${moment(since)}.`],
  new: () => ["Nothing is published yet", "The charts appear once the stream or a batch run has published them."],
  emptied: () => ["Redis has lost the charts", "The next tick of the stream or the next batch run restores them."],
};

let last = {};

/** Returns {name, title, detail}, or null if all is well. */
export function troubleOf({ condition, since }) {
  const [title, detail] = WORDS[condition]?.(since) ?? [];
  return title ? { name: condition, title, detail } : null;
}

/** It asks again at once when `sign`, which stands for how the board looks, has changed. */
export async function readTrouble(sign, signal) {
  if (sign !== last.sign || Date.now() >= last.expires) {
    const trouble = await get("v1/condition", {}, signal).then(troubleOf, () => null);
    signal.throwIfAborted();
    last = { sign, trouble, expires: Date.now() + LIFE_MS };
  }
  return last.trouble;
}
