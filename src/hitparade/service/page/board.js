// The board's card in each of its states: loading, listed, empty, stale and failed.

import { byId, html, setText } from "./dom.js";
import { boardLabel, count, label, moment, sentence } from "./format.js";
import { showFreshness } from "./freshness.js";
import { clearRows, showRows } from "./rows.js";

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

const card = byId("board");
const isLoading = () => card.ariaBusy === "true";

export function showHeading(selection) {
  setText(byId("heading"), boardLabel(selection));
}

/** The old rows stay, dimmed, so the page does not collapse between two boards. */
export function showLoading() {
  card.ariaBusy = "true";
  setBlank();
  setNotice();
}

/** `unknown` is what the link named in vain. */
export function showListing(selection, listing, unknown) {
  const { top, total, compared_with: compared } = listing;
  const error = listing.approximate ? ` · Approximate, within ${count(Math.ceil(listing.max_error))}` : "";
  const order = (FADING[selection.window.kind] ?? MEASURES[selection.chart.measure]) + error;
  const hadFocus = card.contains(document.activeElement);
  showRows(selection, top, { animate: !isLoading() });
  card.ariaBusy = "false";
  setText(byId("caption"), compared && top.length ? `${order} · Movement since ${moment(compared)}` : order);
  setText(byId("count"), `${count(top.length)} of ${count(total)}`);
  byId("paging").hidden = !top.length;
  byId("more").hidden = !listing.next_cursor;
  showFreshness(listing);

  if (top.length) setBlank();
  else if (selection.window.kind === "velocity") setBlank("Nothing is trending here", "Items appear when they rise above their usual pace.");
  else setBlank("Nothing on this chart yet", "It fills in by itself as events arrive.");

  if (listing.stale && listing.as_of) setNotice(`This chart may be out of date. It stands as of ${moment(listing.as_of)}.`);
  else setNotice(unknown ? `There is no ${unknown}, so this is another.` : "");
  if (hadFocus && !document.activeElement.offsetParent) byId("heading").focus({ preventScroll: true });
}

export function showMissing(dimensions) {
  showNothing(`Choose: ${dimensions.map(label).join(", ")}`, "This chart has a separate board for each.");
}

/** A board that was read before stays up. */
export function showFailure(error, listing) {
  const reason = sentence(error.message);
  if (!listing) return showNothing("This chart could not be loaded", `${reason} The page keeps trying.`, "failed");
  showFreshness(listing, { isOffline: true });
  setNotice(`This chart could not be refreshed. ${reason} The page keeps trying.`);
}

function showNothing(title, detail, kind) {
  card.ariaBusy = "false";
  if (byId("pickers").hidden) setText(byId("heading"), "Charts");
  setText(byId("caption"), "");
  byId("paging").hidden = true;
  clearRows();
  showFreshness(null);
  setNotice();
  setBlank(title, detail, kind);
}

function setBlank(title = "", detail = "", kind = "empty") {
  const blank = byId("blank");
  blank.dataset.kind = kind;
  if (blank.textContent === title + detail) return;
  blank.replaceChildren(...(title ? [html("h3", {}, title), html("p", {}, detail)] : []));
}

function setNotice(text = "") {
  const notice = byId("notice");
  if (notice.textContent !== text) notice.replaceChildren(...(text ? [html("p", { class: "notice" }, text)] : []));
}
