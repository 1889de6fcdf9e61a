// Keeps the charts page in step with its link and with the service. The link is the only record of what is picked.

import { ApiError } from "./api.js";
import { showFailure, showListing, showMissing } from "./board.js";
import { showLoading } from "./card.js";
import { findPeriod, forgetChoices, readManifest, readPeriods, readValues, settledValues } from "./choices.js";
import { readTrouble } from "./condition.js";
import { byId, setText } from "./dom.js";
import { onFind, showFinder } from "./finder.js";
import { boardLabel, label } from "./format.js";
import { showFreshness } from "./freshness.js";
import { forgetItem, showItem } from "./item.js";
import { readListing, updatesAddress } from "./listing.js";
import { navigate, rememberedScroll, replaceLink } from "./navigation.js";
import { closePanel, onDismiss, openPanel } from "./panel.js";
import { onPick, showPickers } from "./pickers.js";
import { allowPictures } from "./pictures.js";
import { linkAt, linkOf, markOpenRow } from "./rows.js";
import { PAGE, TOP, boardKey, linkTo, missingFrom, select, unknownIn } from "./selection.js";
import { askForToken } from "./token.js";
import { keepUp, whileSeen } from "./updates.js";

let manifest, selection, listing, values, unknown;
let periods = [];
let afterListing = () => scrollTo(0, rememberedScroll());

const listLink = (each) => linkTo(each, { item_id: null });
const pastPeriod = () => periods.find((each) => each.name === selection.period);

const restart = whileSeen((signal) => {
  const source = () => listing && !selection.period && updatesAddress(selection);
  if (byId("unlock").hidden) keepUp({ refresh, source, tick: () => manifest?.tick_seconds }, signal);
});

async function refresh(pushed, signal) {
  try {
    await settleLink(signal);
    const missing = missingFrom(selection);
    if (missing.length) {
      forgetChoices();
      return showMissing(missing, await readTrouble("missing", signal));
    }
    const found = await readListing(selection, pastPeriod(), pushed, signal);
    // The service says how a value is spelled, such as `us` for `US`.
    correctLink(Object.fromEntries(Object.keys(selection.place).map((name) => [name, found[name]])), signal);
    const trouble = selection.period ? null : await readTrouble(`${found.stale} ${found.layer}`, signal);
    if (listing && listing.period !== found.period) forgetChoices(); // a new period has begun
    listing = found;
    showListing({ selection, listing, periods, values, unknown, trouble });
    afterListing?.();
    afterListing = null;
  } catch (error) {
    if (signal.aborted) return;
    if (error.isDenial) return unlock();
    if (!(error instanceof ApiError)) reportError(error);
    forgetChoices(); // the deployment may have changed
    const trouble = error.status === 503 ? await readTrouble(error.message, signal).catch(() => null) : null;
    if (signal.aborted) return;
    showFailure(error, listing, trouble);
  }
  if (selection) showPanel();
}

/** Reads what there is to pick from, and makes the link name only that. */
async function settleLink(signal) {
  manifest = await readManifest(signal);
  setText(byId("title"), manifest.title);
  byId("unfiltered").hidden = !manifest.has_feed;
  allowPictures(manifest.pictures);
  adoptLink();
  values = await readValues(selection, signal);
  correctLink(settledValues(selection, values), signal);
  const known = await readPeriods(selection, signal);
  periods = known.periods;
  if (selection.period && !missingFrom(selection).length) {
    const period = findPeriod(periods, selection.period);
    if (!period && !known.complete) throw new ApiError(503, "The past periods cannot be read now.");
    if (!period) unknown = `${selection.window.kind === "seasons" ? "season" : "period"} “${selection.period}” in ${label(selection.window.name)}`;
    correctLink({ period: period?.is_current === false ? period.name : null }, signal);
  }
  showPickers(manifest, selection, values, periods);
}

/** If the changes are any, this starts over, which ends the refresh that is under way. */
function correctLink(changes, signal) {
  const link = linkTo(select(manifest, linkTo(selection, changes)));
  if (link === linkTo(selection)) return;
  replaceLink(link);
  restart();
  signal.throwIfAborted();
}

/** Returns whether the link is of other rows. */
function adoptLink() {
  const before = selection;
  selection = select(manifest, location.search);
  unknown = unknownIn(selection, location.search) ?? unknown;
  document.title = [selection.item, boardLabel(selection), manifest.title].filter(Boolean).join(" – ");
  if (before && listLink(before) === listLink(selection)) return false;
  if (!before || boardKey(before) !== boardKey(selection)) {
    if (before?.window.name !== selection.window.name) periods = [];
    listing = null;
    showLoading();
  }
  showPickers(manifest, selection, values, periods); // another chart's values serve until its own arrive
  showFinder(selection);
  setText(byId("heading"), boardLabel(selection));
  return true;
}

function showPanel() {
  markOpenRow(selection.item);
  if (selection.item && !missingFrom(selection).length) {
    showItem({ manifest, selection, listing, period: pastPeriod() });
    openPanel();
  } else {
    forgetItem();
    closePanel();
  }
}

/** `then` runs once the rows are there, if the link is of others. */
function followLink(then) {
  if (!selection || !byId("unlock").hidden) return;
  const [wasOpen, wasInPanel] = [selection.item, byId("item").contains(document.activeElement)];
  unknown = null;
  const hasOtherRows = adoptLink();
  if (hasOtherRows) afterListing = then;
  if (hasOtherRows || !listing) restart();
  if (!hasOtherRows || !selection.item) showPanel();
  if (wasInPanel && !selection.item) (linkOf(wasOpen) ?? byId("heading")).focus({ preventScroll: true });
}

function go(link, then) {
  const [from, to] = [selection, select(manifest, link)].map((each) => ({ link: linkTo(each), list: listLink(each) }));
  if (from.link !== to.link) navigate(from, to);
  else replaceLink(to.link);
  followLink(then);
}

/** For more of the same list, which Back should not undo step by step. */
function extend(changes, then) {
  replaceLink(linkTo(selection, changes));
  followLink(then);
}

async function unlock() {
  forgetItem();
  closePanel();
  showFreshness(null);
  const entered = askForToken(byId("charts"));
  restart();
  await entered;
  restart();
}

onPick((change) => {
  const isOtherWindow = "chart" in change || "window" in change;
  go(linkTo(selection, { ...TOP, ...(isOtherWindow && selection.period && { period: null }), ...change }));
});
onFind({
  search: (text) => (selection.search && text ? extend({ ...TOP, search: text }) : go(linkTo(selection, { ...TOP, search: text }))),
  jump: (rank) => go(linkTo(selection, { ...TOP, search: null, from_rank: Math.min(rank, listing?.total || rank) })),
});
onDismiss(() => go(listLink(selection)));
byId("more").addEventListener("click", () => {
  const shown = listing?.top.length;
  if (shown) extend({ k: shown + PAGE }, () => linkAt(shown)?.focus({ preventScroll: true }));
});
byId("higher").addEventListener("click", () => {
  const first = Math.max(1, Math.min(selection.first, (listing?.total ?? 0) + 1) - PAGE);
  extend({ from_rank: first, k: (listing?.top.length ?? 0) + PAGE });
});
byId("charts").addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const { item } = selection;
  go(link.search, link.id === "in-list" ? () => linkOf(item)?.focus() : null);
  if (byId("rows").contains(link)) byId("item-name").focus({ preventScroll: true });
});
addEventListener("popstate", () => {
  const scroll = rememberedScroll();
  followLink(() => scrollTo(0, scroll));
});
restart();
