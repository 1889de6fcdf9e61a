// What the dialog says of one item: its figures, its history, and where else it stands.

import { readHistory, readRanks } from "./api.js";
import { byId, html, reconcile, setText } from "./dom.js";
import { boardLabel, count, label, scoreFormat, sentence, windowLabel } from "./format.js";
import { paintTile, showMovement } from "./marks.js";
import { plot } from "./plot.js";
import { boardKey, linkTo } from "./selection.js";

const NONE = "–";
const RETRY_MS = 30_000; // a host with no lake would refuse on every tick

let subject = null;
let plotted = null;
let retryAt = 0;
let best = Infinity;
let reads = { ranks: null, history: null };

/** `listing` is the board beside it, if that could be read. */
export function showItem(manifest, selection, listing) {
  const entry = listing?.top.find((each) => each.item_id === selection.item);
  if (subject !== linkTo(selection)) begin(selection);
  if (entry) {
    showName(selection, entry.name);
    showFigures(selection, entry);
  }
  reads.ranks ??= loadRanks(manifest, selection, Boolean(entry));
  // History changes only with a new snapshot, and reading it is the costly call.
  const version = `${boardKey(selection)} ${listing?.layer} ${listing?.compared_with}`;
  if (plotted !== version && Date.now() >= retryAt) reads.history ??= loadHistory(selection, version);
}

export function forgetItem() {
  for (const read of Object.values(reads)) read?.abort();
  reads = { ranks: null, history: null };
  subject = plotted = null;
  retryAt = 0;
  best = Infinity;
}

function begin(selection) {
  forgetItem();
  subject = linkTo(selection);
  showName(selection);
  for (const id of ["item-rank", "item-peak", "item-score"]) setText(byId(id), NONE);
  showInPlaceOfPlot("Loading…");
  if (!byId("standings").contains(document.activeElement)) byId("standings").replaceChildren();
  setText(byId("no-standings"), "");
}

function showName(selection, name) {
  paintTile(byId("item-tile"), selection.item, name);
  setText(byId("item-name"), name || selection.item);
  setText(byId("item-id"), name ? `${selection.item} · ${boardLabel(selection)}` : boardLabel(selection));
}

/** The live rank may be better than that of any snapshot. */
function notePeak(rank) {
  best = Math.min(best, rank ?? Infinity);
  setText(byId("item-peak"), best < Infinity ? `#${count(best)}` : NONE);
}

function showFigures(selection, entry) {
  notePeak(entry?.rank);
  setText(byId("item-rank"), entry ? `#${count(entry.rank)}` : "Not listed");
  setText(byId("item-score"), entry ? scoreFormat(selection.window, [entry.score])(entry.score) : NONE);
}

/** Runs one of `reads`, which is free again when it ends. */
function start(name, read, show, fail) {
  const controller = new AbortController();
  const settle = (action) => (outcome) => {
    if (controller.signal.aborted) return;
    reads[name] = null;
    action(outcome);
  };
  read(controller.signal).then(settle(show), settle(fail));
  return controller;
}

function loadHistory(selection, version) {
  const show = ({ points, peak_rank: peak }) => {
    plotted = version;
    notePeak(peak);
    const scores = points.filter((point) => point.rank !== null).map((point) => point.score);
    if (!scores.length) return showInPlaceOfPlot("No history yet: it is in none of the last week’s snapshots of this chart.");
    const hadFocus = byId("history").contains(document.activeElement);
    byId("history").replaceChildren(plot(points, scoreFormat(selection.window, scores)));
    if (hadFocus) byId("history").firstChild.focus({ preventScroll: true });
  };
  const fail = (error) => {
    retryAt = Date.now() + RETRY_MS;
    showInPlaceOfPlot(`History is not available. ${sentence(error.message)}`);
  };
  return start("history", (signal) => readHistory(selection, signal), show, fail);
}

function showInPlaceOfPlot(text) {
  byId("history").replaceChildren(html("p", { class: "aside" }, text));
}

function loadRanks(manifest, selection, isInRows) {
  const isShown = ({ chart, window }) => chart === selection.chart.name && window === selection.window.name;
  const show = ({ ranks }) => {
    if (!isInRows) showFigures(selection, ranks.find(isShown));
    showStandings(manifest, selection, ranks, isShown);
    setText(byId("no-standings"), ranks.length ? "" : "It is on no chart here at the moment.");
  };
  const fail = (error) => {
    byId("standings").replaceChildren();
    setText(byId("no-standings"), sentence(error.message));
  };
  return start("ranks", (signal) => readRanks(selection, signal), show, fail);
}

function showStandings(manifest, selection, ranks, isShown) {
  const create = ({ chart, window }) => {
    const windows = manifest.charts.find((each) => each.name === chart)?.windows;
    const name = windowLabel(windows?.find((each) => each.name === window) ?? { name: window });
    const parts = [html("span", {}, `${label(chart)} · ${name}`), html("span", { class: "movement" }), html("strong", {})];
    return html("li", {}, html("a", {}, ...parts));
  };
  reconcile(byId("standings"), ranks, ({ chart, window }) => `${chart} ${window}`, create, (row, standing) => {
    row.firstChild.setAttribute("href", linkTo(selection, { chart: standing.chart, window: standing.window }));
    row.firstChild.ariaCurrent = isShown(standing) ? "true" : null;
    showMovement(row.querySelector(".movement"), standing);
    setText(row.querySelector("strong"), `#${count(standing.rank)}`);
  });
}
