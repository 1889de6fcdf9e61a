// The badge that says how old the board is.

import { now } from "./api.js";
import { byId, setText } from "./dom.js";
import { ago, moment } from "./format.js";

const STATES = {
  live: ["Live", "Follows events as they arrive"],
  exact: ["Exact", "Counted from every event by the last batch run"],
  final: ["Final", "This period is over"],
  stale: ["Stale", "This chart is overdue for an update"],
  offline: ["Offline", "The last refresh failed"],
  redis_down: ["Redis down", "Redis is not answering"],
  stream_stopped: ["Stream stopped", "Only a batch run brings new events"],
};

const badge = byId("freshness");
const time = badge.querySelector("time");
let asOf = null;

/** `cause` is a state that the listing itself does not show. */
export function showFreshness(listing, cause) {
  asOf = listing?.as_of ?? null;
  badge.hidden = asOf === null;
  if (badge.hidden) return;
  const state = cause in STATES ? cause : cause || listing.stale ? "stale" : listing.layer;
  const [name, meaning] = STATES[state];
  badge.dataset.state = state;
  badge.title = `${meaning}. As of ${moment(asOf)}.`;
  setText(badge.querySelector("strong"), name);
  time.dateTime = new Date(asOf * 1000).toISOString();
  showAge();
}

function showAge() {
  if (asOf !== null) setText(time, ago(now() - asOf));
}

setInterval(showAge, 1000);
