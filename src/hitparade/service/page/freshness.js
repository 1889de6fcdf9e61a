// The badge that says how old the board is.

import { now } from "./api.js";
import { byId, setText } from "./dom.js";
import { ago, label, moment } from "./format.js";

const MEANINGS = {
  live: "Follows events as they arrive",
  exact: "Counted from every event by the last batch run",
  stale: "This chart is overdue for an update",
  offline: "The last refresh failed",
};

const badge = byId("freshness");
const time = badge.querySelector("time");
let asOf = null;

export function showFreshness(listing, { isOffline = false } = {}) {
  asOf = listing?.as_of ?? null;
  badge.hidden = asOf === null;
  if (badge.hidden) return;
  const state = isOffline ? "offline" : listing.stale ? "stale" : listing.layer;
  badge.dataset.state = state;
  badge.title = `${MEANINGS[state]}. As of ${moment(asOf)}.`;
  setText(badge.querySelector("strong"), label(state));
  time.dateTime = new Date(asOf * 1000).toISOString();
  showAge();
}

function showAge() {
  if (asOf !== null) setText(time, ago(now() - asOf));
}

setInterval(showAge, 1000);
