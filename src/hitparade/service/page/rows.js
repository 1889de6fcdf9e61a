// The ranked list. Rows are updated in place, so a refresh keeps the focus and the scroll.

import { byId, html, reconcile, setText } from "./dom.js";
import { count, scoreFormat } from "./format.js";
import { paintTile, showMovement } from "./marks.js";
import { linkTo } from "./selection.js";

const list = byId("rows");
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export const linkAt = (index) => list.children[index]?.firstChild;

export const linkOf = (id) => [...list.children].find((row) => row.dataset.key === id)?.firstChild;

export function showRows(selection, entries, { animate }) {
  const scores = entries.map((entry) => entry.score);
  const format = scoreFormat(selection.window, scores);
  // A bar says "more is better, from zero", which holds for sums only.
  const longest = ["sum", "distinct"].includes(selection.chart.measure) ? Number(scores[0]) : 0;
  const before = new Map(animate && !stillness.matches ? [...list.children].map((row) => [row, row.offsetTop]) : []);
  const widest = scores.reduce((most, score) => Math.max(most, format(score).length), 0);
  list.style.setProperty("--score-width", `${widest}ch`);
  list.style.setProperty("--rank-width", `${Math.max(2, count(entries.length).length)}ch`);
  reconcile(list, entries, (entry) => entry.item_id, createRow, (row, entry) => {
    const part = (name) => row.querySelector(`.${name}`);
    const hasCount = typeof entry.count_24h === "number";
    row.firstChild.setAttribute("href", linkTo(selection, { item_id: entry.item_id }));
    setText(part("rank"), count(entry.rank));
    showMovement(part("movement"), entry);
    paintTile(part("tile"), entry.item_id, entry.name);
    setText(part("name"), entry.name || entry.item_id);
    setText(part("id"), entry.name ? entry.item_id : "");
    setText(part("score"), format(entry.score));
    setText(part("volume"), hasCount ? `${count(entry.count_24h)} in 24 h` : tenure(entry));
    part("bar").style.setProperty("--share", longest > 0 ? entry.score / longest : 0);
  });
  markOpenRow(selection.item);
  glide(before);
}

export const clearRows = () => list.replaceChildren();

export function markOpenRow(id) {
  for (const row of list.children) row.firstChild.ariaCurrent = row.dataset.key === id ? "true" : null;
}

/** Only a board of a day, week, month or season has these members, and they are null while unknown. */
function tenure({ period_movement: movement, last_period_rank: last, peak_rank: peak }) {
  if (!movement) return "";
  if (movement === "new") return "New entry";
  return `${last ? `Last period ${count(last)}` : "Back"} · Peak ${count(peak)}`;
}

function createRow() {
  const part = (name, ...children) => html("span", { class: name }, ...children);
  const tile = html("span", { class: "tile", "aria-hidden": true });
  const names = part("names", html("bdi", { class: "name" }), html("bdi", { class: "id" }));
  const scores = part("scores", part("score"), part("volume"));
  return html("li", {}, html("a", {}, part("rank"), part("movement"), tile, names, part("bar"), scores));
}

function glide(before) {
  const moves = [...before].filter(([row]) => row.isConnected).map(([row, top]) => [row, top - row.offsetTop]);
  for (const [row, distance] of moves) {
    if (distance) row.animate({ translate: [`0 ${distance}px`, "0 0"] }, { duration: 500, easing: "ease-in-out" });
  }
}
