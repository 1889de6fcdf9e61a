// Draws rank over time, with the best rank at the top and a gap where the item was not listed.

import { rankTicks, timeTicks } from "./axes.js";
import { html, svg } from "./dom.js";
import { count, moment } from "./format.js";

const [WIDTH, HEIGHT] = [380, 200];
const [LEFT, RIGHT, TOP, BOTTOM] = [44, WIDTH - 22, 12, HEIGHT - 28];
const MOST_DOTS = 36;

/** `points` are in time order, and at least one has a rank. */
export function plot(points, formatScore) {
  const ranks = points.map((point) => point.rank).filter((rank) => rank !== null);
  const ticks = rankTicks(Math.min(...ranks), Math.max(...ranks));
  const [start, end] = [points[0].as_of, points.at(-1).as_of];
  const x = scale(start, end, LEFT, RIGHT);
  const y = scale(ticks[0], ticks.at(-1), TOP, BOTTOM);

  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true });
  for (const rank of ticks) {
    drawing.append(svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(rank), y2: y(rank) }));
    drawing.append(svg("text", { x: LEFT - 9, y: y(rank) + 4, "text-anchor": "end" }, `#${count(rank)}`));
  }
  for (const [time, text] of timeTicks(start, end, 4)) {
    drawing.append(svg("text", { x: x(time), y: HEIGHT - 6, "text-anchor": "middle" }, text));
  }
  for (const run of listedRuns(points)) {
    const line = `M${run.map((point) => `${x(point.as_of)},${y(point.rank)}`).join("L")}`;
    drawing.append(svg("path", { class: "area", d: `${line}V${BOTTOM}H${x(run[0].as_of)}Z` }));
    drawing.append(svg("path", { class: "line", d: line }));
    if (points.length > MOST_DOTS && run.length > 1) continue;
    drawing.append(...run.map((point) => svg("circle", { class: "dot", cx: x(point.as_of), cy: y(point.rank), r: 3 })));
  }
  return withReadout(drawing, points, x, y, formatScore);
}

const scale = (from, to, low, high) => (value) => low + (high - low) * (to === from ? 0.5 : (value - from) / (to - from));

function listedRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (point.rank === null) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length);
}

/** As a slider over the snapshots, the plot can be read by pointer, by keyboard and by a screen reader. */
function withReadout(drawing, points, x, y, formatScore) {
  const last = points.length - 1;
  const rule = svg("line", { class: "rule", y1: TOP, y2: BOTTOM });
  const marker = svg("circle", { class: "marker", r: 5 });
  const readout = html("p", { class: "readout" });
  const role = { role: "slider", "aria-label": "Rank history", "aria-valuemin": 0, "aria-valuemax": last };
  const figure = html("div", { class: "plot", tabindex: 0, ...role }, readout, drawing);
  drawing.append(rule, marker);
  let current;

  function point(index) {
    current = Math.max(0, Math.min(index, last));
    const { as_of: time, rank, score } = points[current];
    const standing = rank === null ? "Not listed" : `#${count(rank)}`;
    const detail = rank === null ? moment(time) : `${moment(time)} · score ${formatScore(score)}`;
    readout.replaceChildren(html("strong", {}, standing), " ", detail);
    figure.ariaValueNow = current;
    figure.ariaValueText = readout.textContent;
    rule.setAttribute("transform", `translate(${x(time)})`);
    marker.setAttribute("transform", `translate(${x(time)} ${y(rank ?? 1)})`);
    marker.setAttribute("visibility", rank === null ? "hidden" : "visible");
  }

  figure.onpointerdown = figure.onpointermove = ({ clientX }) => {
    const box = drawing.getBoundingClientRect();
    const distances = points.map((each) => Math.abs(box.left + (x(each.as_of) * box.width) / WIDTH - clientX));
    point(distances.indexOf(Math.min(...distances)));
  };
  figure.onkeydown = (event) => {
    const [earlier, later] = [current - 1, current + 1];
    const index = { ArrowLeft: earlier, ArrowDown: earlier, ArrowRight: later, ArrowUp: later, Home: 0, End: last }[event.key];
    if (index === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(index);
  };
  point(last);
  return figure;
}
