// What the dialog says of one item: its figures, its history, its neighbours, and where else it stands.

import { ApiError, get } from "./api.js";
import { byId, html, reconcile, setText } from "./dom.js";
import { attributeLabels, boardLabel, count, day, label, scoreFormat, sentence, tenureLabel, windowLabel } from "./format.js";
import { askLeaderboard, hasEveryItem } from "./listing.js";
import { paintTile, showMovement } from "./marks.js";
import { isPicture } from "./pictures.js";
import { plot } from "./plot.js";
import { TOP, boardKey, boardQuery, linkTo } from "./selection.js";

const NONE = "–";
const NEIGHBOURS = 2;
const REST_MS = 3_000; // after a refusal, and between two readings of the other charts

let subject = null;
let reads = new Map();

/** `listing` is the board beside it, if that could be read, and `period` the past one that is picked. */
export function showItem({ manifest, selection, listing, period }) {
  const key = `${boardKey(selection)} ${selection.item}`;
  const entry = listing?.top.find((each) => each.item_id === selection.item);
  if (subject !== key) {
    begin(selection, entry);
    subject = key;
  }
  // History changes only with a new snapshot, and reading it is the costly call.
  const snapshot = `${listing?.layer} ${listing?.compared_with}`;
  const moment = `${linkTo(selection)} ${entry?.rank} ${Math.floor(Date.now() / REST_MS)}`;
  start("standing", `${moment} ${listing?.as_of}`, (signal) => loadStanding(selection, period, Boolean(entry), signal), showUnknownStanding);
  start("ranks", moment, (signal) => loadRanks(manifest, selection, signal), showNoRanks);
  start("history", snapshot, (signal) => loadHistory(selection, period, signal), showNoHistory);
  start("peak", snapshot, (signal) => loadPeak(selection, signal), () => {});
}

export function forgetItem() {
  for (const read of reads.values()) read.controller.abort();
  reads = new Map();
  subject = null;
}

function begin(selection, entry) {
  forgetItem();
  showIdentity(selection, entry ?? { item_id: selection.item });
  for (const id of ["item-rank", "item-peak", "item-score"]) setText(byId(id), NONE);
  for (const id of ["item-of", "peak-day", "item-tenure", "no-standings"]) setText(byId(id), "");
  for (const id of ["percentile", "nearby", "in-list"]) byId(id).hidden = true;
  showInPlaceOfPlot("Loading…");
  if (!byId("standings").contains(document.activeElement)) byId("standings").replaceChildren();
}

/** Runs a read once for each `version`, and never beside the last of its name. */
async function start(name, version, load, fail) {
  const last = reads.get(name);
  if (last && (last.version === version || Date.now() < last.freeAt)) return;
  const [read, started] = [{ version, controller: new AbortController(), freeAt: Infinity }, Date.now()];
  reads.set(name, read);
  try {
    await load(read.controller.signal);
    read.freeAt = 0;
  } catch (error) {
    if (read.controller.signal.aborted) return;
    // A network that is down is tried again at once. A service that refuses, or is slow, gets a rest.
    read.freeAt = error.status || Date.now() - started > REST_MS ? Date.now() + REST_MS : 0;
    read.version = null;
    fail(error);
  }
}

async function ask(route, { item }, query, signal) {
  // A browser resolves these as steps of the path, however they are escaped.
  if (item === "." || item === "..") throw new ApiError(400, "A browser cannot ask about this id.");
  return get(`v1/items/${encodeURIComponent(item)}/${route}`, query, signal);
}

function showIdentity(selection, entry) {
  const attributes = attributeLabels(selection.chart, entry.attributes).filter(([name]) => !isPicture(name));
  paintTile(byId("item-tile"), entry);
  setText(byId("item-name"), entry.name || selection.item);
  setText(byId("item-id"), entry.name ? `${selection.item} · ${boardLabel(selection)}` : boardLabel(selection));
  reconcile(byId("attributes"), attributes, ([name]) => name, ([name]) => html("div", {}, html("dt", {}, label(name)), html("dd", {})), (row, [, text]) => {
    setText(row.lastChild, text);
  });
}

async function loadStanding(selection, period, isInRows, signal) {
  const standing = await ask("standing", selection, { period: selection.period, ...boardQuery(selection) }, signal);
  const { rank, from_rank: position, score, total, percentile } = standing;
  showIdentity(selection, standing);
  setText(byId("item-rank"), rank ? `#${count(rank)}` : score === null ? "Not listed" : "Below zero");
  setText(byId("item-of"), rank ? `of ${count(total)}` : score === null ? "" : "so it has no rank");
  setText(byId("item-score"), score === null ? NONE : scoreFormat(selection.window, [score])(score));
  setText(byId("item-percentile"), percentile === null ? "" : count(Math.floor(percentile * 10) / 10));
  setText(byId("item-tenure"), tenureLabel(standing, "Best period"));
  byId("percentile").hidden = percentile === null;
  byId("in-list").hidden = !rank || (isInRows && !selection.search);
  byId("in-list").href = linkTo(selection, { ...TOP, search: null, item_id: null, from_rank: Math.max(1, position - NEIGHBOURS) });
  const hasNeighbours = percentile !== null && hasEveryItem(selection, period);
  if (hasNeighbours) showNeighbours(selection, await askLeaderboard("around", selection, { player: selection.item, w: NEIGHBOURS }, signal));
  byId("nearby").hidden = !hasNeighbours;
}

function showUnknownStanding() {
  byId("nearby").hidden = true;
}

function showNeighbours(selection, { top }) {
  const format = scoreFormat(selection.window, top.map((each) => each.score));
  const create = () => html("li", {}, html("a", {}, html("bdi", {}), html("span", { class: "aside" }), html("strong", {})));
  reconcile(byId("neighbours"), top, (each) => each.item_id, create, ({ firstChild: link }, each) => {
    link.setAttribute("href", linkTo(selection, { item_id: each.item_id }));
    link.ariaCurrent = each.item_id === selection.item ? "true" : null;
    [each.name || each.item_id, format(each.score), `#${count(each.rank)}`].forEach((text, at) => setText(link.children[at], text));
  });
}

async function loadHistory(selection, period, signal) {
  const span = period ? { since: period.start + 1, until: period.end } : {};
  const { points } = await ask("history", selection, { ...span, ...boardQuery(selection) }, signal);
  const scores = points.filter((point) => point.rank !== null).map((point) => point.score);
  if (scores.length) {
    const hadFocus = byId("history").contains(document.activeElement);
    byId("history").replaceChildren(plot(points, scoreFormat(selection.window, scores)));
    if (hadFocus) byId("history").firstChild.focus({ preventScroll: true });
  } else {
    showInPlaceOfPlot(`No history yet: it is in none of ${period ? "this period’s" : "the last week’s"} snapshots of this chart.`);
  }
}

/** The peak is over every snapshot, as `hitparade history` gives it, so a live rank is no part of it. */
async function loadPeak(selection, signal) {
  const { peak_rank: peak, points: all } = await ask("history", selection, { since: 0, ...boardQuery(selection) }, signal);
  setText(byId("item-peak"), peak ? `#${count(peak)}` : NONE);
  setText(byId("peak-day"), peak ? day(all.find((point) => point.rank === peak).as_of) : "");
}

function showNoHistory(error) {
  showInPlaceOfPlot(`History is not available. ${sentence(error.message)}`);
}

function showInPlaceOfPlot(text) {
  if (byId("history").textContent !== text) byId("history").replaceChildren(html("p", { class: "aside" }, text));
}

async function loadRanks(manifest, selection, signal) {
  const canGoDeep = !manifest.charts.some((chart) => chart.by.includes("deep"));
  const { ranks } = await ask("ranks", selection, { deep: canGoDeep, ...selection.place }, signal);
  const create = ({ chart, window }) => {
    const windows = manifest.charts.find((each) => each.name === chart)?.windows;
    const name = windowLabel(windows?.find((each) => each.name === window) ?? { name: window });
    const parts = [html("span", {}, `${label(chart)} · ${name}`), html("span", { class: "movement" }), html("strong", {})];
    return html("li", {}, html("a", {}, ...parts));
  };
  reconcile(byId("standings"), ranks, ({ chart, window }) => `${chart} ${window}`, create, (row, standing) => {
    const { chart, window } = standing;
    const isShown = chart === selection.chart.name && window === selection.window.name && !selection.period;
    const elsewhere = { ...TOP, chart, window, ...(selection.period && { period: null }) };
    row.firstChild.setAttribute("href", linkTo(selection, isShown ? {} : elsewhere));
    row.firstChild.ariaCurrent = isShown ? "true" : null;
    showMovement(row.querySelector(".movement"), standing);
    setText(row.querySelector("strong"), `#${count(standing.rank)}`);
  });
  setText(byId("no-standings"), ranks.length ? "" : "It has no rank on any chart here at the moment.");
}

function showNoRanks(error) {
  byId("standings").replaceChildren();
  setText(byId("no-standings"), sentence(error.message));
}
