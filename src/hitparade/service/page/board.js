// The board's card in each of its states: listed, empty, stale and failed.

import { setBlank, setNotice, showEntries, showNothing } from "./card.js";
import { byId, setText } from "./dom.js";
import { count, label, moment, periodLabel, sentence } from "./format.js";
import { showFreshness } from "./freshness.js";
import { MOST_ROWS, linkTo } from "./selection.js";

const MEASURES = {
  sum: "Ranked by total",
  mean: "Ranked by average",
  max: "Highest score first",
  min: "Lowest score first",
  last: "Ranked by latest score",
  distinct: "Ranked by unique count",
  score: "Ranked by formula",
};
const FADING = { velocity: "Rising fastest against their usual pace", decay: "Recent activity counts most" };

const SEARCHED_RANKS = 100_000; // as in the service

/** `unknown` is what the link named in vain, and `trouble` says why boards are not being published. */
export function showListing({ selection, listing, periods, values, unknown, trouble }) {
  const hadFocus = byId("board").contains(document.activeElement);
  const named = (name) => periods.find((each) => each.name === name);
  const period = named(selection.period) ?? named(listing.season) ?? named(listing.period) ?? periods.find((each) => each.is_current);
  showEntries(selection, listing.top, (entry) => linkTo(selection, { item_id: entry.item_id }));
  setText(byId("caption"), caption(selection, listing, period));
  showPaging(selection, listing);
  showFreshness(listing, trouble?.name ?? (selection.period && listing.is_final ? "final" : null));
  setBlank(...(listing.top.length ? [] : whyEmpty(selection, listing, values)));

  const standing = `This chart stands as of ${moment(listing.as_of)}.`;
  const notices = [
    unknown && `There is no ${unknown}, so this is another.`,
    trouble && `${trouble.title}. ${trouble.detail} ${standing}`,
    !trouble && listing.stale && !selection.period && `This chart may be out of date. It stands as of ${moment(listing.as_of)}.`,
    selection.search && listing.total > SEARCHED_RANKS && `Beyond rank ${count(SEARCHED_RANKS)}, only a whole id is found.`,
  ];
  setNotice(notices.filter(Boolean).join(" "));
  if (hadFocus && !document.activeElement.offsetParent) byId("heading").focus({ preventScroll: true });
}

export function showMissing(dimensions, trouble) {
  if (trouble) showNothing(trouble.title, trouble.detail);
  else showNothing(`Choose: ${dimensions.map(label).join(", ")}`, "This chart has a separate board for each.");
}

/** A board that was read before stays up. */
export function showFailure(error, listing, trouble) {
  const reason = trouble ? `${trouble.title}. ${trouble.detail}` : `${sentence(error.message)} The page keeps trying.`;
  if (byId("pickers").hidden) setText(byId("heading"), "Charts");
  if (listing) {
    showFreshness(listing, trouble?.name ?? "offline");
    setNotice(`This chart could not be refreshed. ${reason}`);
  } else if (trouble && trouble.name !== "stream_stopped" && trouble.name !== "overdue") {
    showNothing(trouble.title, trouble.detail, trouble.name === "new" ? "empty" : "failed");
  } else {
    showNothing("This chart could not be loaded", reason, "failed");
  }
}

function caption({ chart, window }, listing, period) {
  const parts = [
    period && periodLabel(window, period),
    FADING[window.kind] ?? MEASURES[chart.measure],
    listing.approximate && `Approximate, within ${count(Math.ceil(listing.max_error))}`,
    listing.compared_with && listing.top.length && `Movement since ${moment(listing.compared_with)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function showPaging(selection, { top, total }) {
  const { first, rows, search } = selection;
  const last = first + top.length - 1;
  const hasMore = rows < MOST_ROWS && (search ? top.length === rows : last < total);
  const shown = search ? `${count(top.length)}${hasMore ? " or more" : ""} found among` : `${first > 1 ? `${count(first)} to ` : ""}${count(last)} of`;
  setText(byId("count"), top.length ? `${shown} ${count(total)}` : "");
  byId("paging").hidden = !top.length && !search;
  byId("more").hidden = !hasMore;
  byId("above").hidden = first === 1;
  byId("to-top").href = linkTo(selection, { from_rank: null, k: null });
  // An item that has left the chart has a history, and a sum below zero has a value.
  byId("look-up").hidden = !search || top.some((entry) => entry.item_id === search || entry.name === search);
  byId("look-up").href = linkTo(selection, { item_id: search });
  setText(byId("look-up"), `Look up the id “${search}”`);
}

function whyEmpty({ window, place, period, search }, { total }, { dimensions, truncated }) {
  const stranger = !truncated && Object.keys(place).find((name) => dimensions[name]?.length && !dimensions[name].includes(place[name]));
  if (total && search) return ["Nothing found", `No id or name on this chart has “${search}”.`];
  if (total) return ["The chart ends before this", `It has ${count(total)} entries.`];
  if (stranger) return [`There is no ${label(stranger).toLowerCase()} “${place[stranger]}” on this chart`, "Pick one from the menu."];
  if (period) return ["Nothing was on this chart", "It had no events in this period."];
  if (window.kind === "velocity") return ["Nothing is trending here", "Items appear when they rise above their usual pace."];
  return ["Nothing on this chart yet", "It fills in by itself as events arrive."];
}
