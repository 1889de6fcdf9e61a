// Keeps the page in step with its link and with the service. The link is the only record of what is picked.

import { ApiError, readDimensions, readManifest } from "./api.js";
import { showFailure, showHeading, showListing, showLoading, showMissing } from "./board.js";
import { byId, setText } from "./dom.js";
import { boardLabel } from "./format.js";
import { showFreshness } from "./freshness.js";
import { forgetItem, showItem } from "./item.js";
import { PAGE, extendListing, readListing } from "./listing.js";
import { closePanel, onDismiss, openPanel } from "./panel.js";
import { onPick, showPickers } from "./pickers.js";
import { linkAt, linkOf, markOpenRow } from "./rows.js";
import { boardKey, linkTo, missingFrom, select, unknownIn } from "./selection.js";
import { askForToken } from "./token.js";

const CATALOG_LIFE_MS = 60_000;
const [SHORTEST_PAUSE, USUAL_PAUSE, LONGEST_PAUSE] = [1, 5, 30]; // seconds

let manifest, known, selection, listing, unknown;
let catalogExpires = 0;
let running, timer;

/** Runs `step` in place of whatever was under way, then waits to refresh. */
async function run(step) {
  running?.abort();
  clearTimeout(timer);
  const { signal } = (running = new AbortController());
  try {
    await step(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401 || error.status === 403) return unlock(); // 403: a token of another role
    if (!(error instanceof ApiError)) reportError(error);
    catalogExpires = 0; // the deployment may have changed
    showFailure(error, listing);
  }
  if (selection) showPanel();
  const pause = Math.min(Math.max(manifest?.tick_seconds ?? USUAL_PAUSE, SHORTEST_PAUSE), LONGEST_PAUSE);
  timer = setTimeout(refreshIfSeen, pause * 1000);
}

/** Reads keep a board hot, which a tab that nobody sees should not do. */
function refreshIfSeen() {
  if (!document.hidden && byId("unlock").hidden) run(refresh);
}

async function refresh(signal) {
  if (Date.now() >= catalogExpires || known?.chart !== selection.chart.name) await readCatalog(signal);
  const missing = missingFrom(selection);
  if (missing.length) {
    catalogExpires = 0;
    return showMissing(missing);
  }
  listing = await readListing(selection, Math.max(PAGE, Math.ceil((listing?.top.length ?? 0) / PAGE) * PAGE), signal);
  showListing(selection, listing, unknown);
}

async function readCatalog(signal) {
  manifest = await readManifest(signal);
  setText(byId("title"), manifest.title);
  adoptLink();
  if (selection.chart.by.length) known = await readDimensions(selection.chart.name, signal);
  else known = { chart: selection.chart.name, dimensions: {} };
  catalogExpires = Date.now() + CATALOG_LIFE_MS;
  adoptLink();
}

/** Returns whether the link is of another board. */
function adoptLink() {
  const before = selection && boardKey(selection);
  selection = select(manifest, location.search);
  unknown = unknownIn(selection, location.search);
  const isKnown = known?.chart === selection.chart.name;
  const firsts = missingFrom(selection).map((name) => [name, isKnown && known.dimensions[name]?.[0]]);
  if (firsts.some(([, value]) => value)) {
    history.replaceState(null, "", linkTo(selection, Object.fromEntries(firsts)));
    selection = select(manifest, location.search);
  }
  document.title = [selection.item, boardLabel(selection), manifest.title].filter(Boolean).join(" – ");
  showPickers(manifest, selection, known); // another chart's values serve until its own arrive
  showHeading(selection);
  if (before === boardKey(selection)) return false;
  listing = null;
  showLoading();
  return true;
}

function showPanel() {
  markOpenRow(selection.item);
  if (selection.item && !missingFrom(selection).length) {
    showItem(manifest, selection, listing);
    openPanel();
  } else {
    forgetItem();
    closePanel();
  }
}

function followLink() {
  if (!selection || !byId("unlock").hidden) return;
  const [wasOpen, wasInPanel] = [selection.item, byId("item").contains(document.activeElement)];
  const isAnotherBoard = adoptLink();
  if (isAnotherBoard) run(refresh);
  if (!isAnotherBoard || !selection.item) showPanel();
  if (wasInPanel && !selection.item) (linkOf(wasOpen) ?? byId("heading")).focus({ preventScroll: true });
}

function go(link) {
  const canonical = linkTo(select(manifest, link));
  if (canonical !== linkTo(selection) || unknown) history.pushState(null, "", canonical);
  followLink();
}

async function showMore(signal) {
  const shown = listing.top.length;
  byId("more").ariaBusy = "true";
  try {
    listing = await extendListing(selection, listing, signal);
  } finally {
    byId("more").ariaBusy = "false";
  }
  const hadFocus = document.activeElement === byId("more");
  showListing(selection, listing, unknown);
  if (hadFocus) linkAt(shown)?.focus({ preventScroll: true });
}

async function unlock() {
  forgetItem();
  closePanel();
  showFreshness(null);
  await askForToken(byId("charts"));
  run(refresh);
}

onPick((change) => go(linkTo(selection, change)));
onDismiss(() => go(linkTo(selection, { item_id: null })));
byId("more").addEventListener("click", () => listing && byId("more").ariaBusy !== "true" && run(showMore));
byId("charts").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.search);
  if (byId("rows").contains(link)) byId("item-name").focus({ preventScroll: true });
});
addEventListener("popstate", followLink);
addEventListener("online", refreshIfSeen);
document.addEventListener("visibilitychange", refreshIfSeen);
run(refresh);
