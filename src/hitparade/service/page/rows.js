// The ranked list. Rows are updated in place, so a refresh keeps the focus and the scroll.

import { byId, html, reconcile, setText } from "./dom.js";
import { attributeLabels, count, scoreFormat, tenureLabel } from "./format.js";
import { paintTile, showMovement } from "./marks.js";
import { isPicture } from "./pictures.js";

const list = byId("rows");
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export const linkAt = (index) => list.children[index]?.firstChild;

export const linkOf = (id) => [...list.children].find((row) => row.dataset.key === id)?.firstChild;

export function showRows(selection, entries, { animate, link }) {
  const scores = entries.map((entry) => entry.score);
  const format = scoreFormat(selection.window, scores);
  // A bar says "more is better, from zero", which holds for sums only.
  const longest = ["sum", "distinct"].includes(selection.chart.measure) ? Number(scores[0]) : 0;
  const before = new Map(animate && !stillness.matches ? [...list.children].map((row) => [row, row.offsetTop]) : []);
  const isFirstPeriod = entries.every((entry) => (entry.period_movement ?? "new") === "new");
  const best = selection.period ? "Peak" : "Best"; // in an open period it may be a live rank, which is no peak yet
  const widest = scores.reduce((most, score) => Math.max(most, format(score).length), 0);
  list.style.setProperty("--score-width", `${widest}ch`);
  list.style.setProperty("--rank-width", `${Math.max(2, count(entries.at(-1)?.rank ?? 0).length)}ch`);
  reconcile(list, entries, (entry) => entry.item_id, createRow, (row, entry) => {
    const part = (name) => row.querySelector(`.${name}`);
    const hasCount = typeof entry.count_24h === "number";
    if (link) row.firstChild.setAttribute("href", link(entry));
    row.classList.toggle("leading", entry.rank <= 3);
    setText(part("rank"), count(entry.rank));
    showMovement(part("movement"), entry);
    paintTile(part("tile"), entry);
    setText(part("name"), entry.name || entry.item_id);
    setText(part("id"), details(selection.chart, entry));
    setText(part("tenure"), isFirstPeriod ? "" : tenureLabel(entry, best));
    setText(part("score"), format(entry.score));
    setText(part("volume"), hasCount ? `${count(entry.count_24h)} in 24 h` : "");
    part("bar").style.setProperty("--share", longest > 0 ? entry.score / longest : 0);
  });
  markOpenRow(selection.item);
  glide(before);
}

export const clearRows = () => list.replaceChildren();

export function markOpenRow(id) {
  for (const row of list.children) row.firstChild.ariaCurrent = row.dataset.key === id ? "true" : null;
}

/** An address is too long for a row, so only the item's panel shows it. */
function details(chart, { item_id: id, name, attributes }) {
  const shown = attributeLabels(chart, attributes).filter(([each, text]) => !isPicture(each) && !/^https?:/.test(text));
  return [...shown.map(([, text]) => text), ...(name ? [id] : [])].join(" · ");
}

function createRow() {
  const part = (name, ...children) => html("span", { class: name }, ...children);
  const tile = html("span", { class: "tile", "aria-hidden": true });
  const names = part("names", html("bdi", { class: "name" }), html("bdi", { class: "id" }), part("tenure"));
  const scores = part("scores", part("score"), part("volume"));
  return html("li", {}, html("a", {}, part("place", part("rank"), part("movement")), tile, names, part("bar"), scores));
}

function glide(before) {
  const moves = [...before].filter(([row]) => row.isConnected).map(([row, top]) => [row, top - row.offsetTop]);
  for (const [row, distance] of moves) {
    if (distance) row.animate({ translate: [`0 ${distance}px`, "0 0"] }, { duration: 500, easing: "ease-in-out" });
  }
}
