// Names, numbers and times, as people read them.

import { ALL } from "./selection.js";

const countries = new Intl.DisplayNames("en", { type: "region", fallback: "none" });
const relative = new Intl.RelativeTimeFormat("en");
const moments = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const ownDates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const UNITS = Object.entries({ day: 86400, hour: 3600, minute: 60, second: 1 });

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const label = (name) => capitalized(name.replaceAll("_", " "));

export const windowLabel = ({ name, kind }) => (name === ALL && kind === "all_time" ? "All time" : label(name));

export function valueLabel(dimension, value) {
  if (value === ALL) return "All";
  const isCountry = dimension.toLowerCase() === "country" && /^[a-z]{2}$/i.test(value);
  return (isCountry && countries.of(value.toUpperCase())) || value;
}

export function boardLabel({ chart, window, place }) {
  const values = Object.entries(place).map(([name, value]) => valueLabel(name, value));
  return [label(chart.name), windowLabel(window), ...values].join(" · ");
}

/** A period's days are those of the board's own time zone, wherever the reader is. */
export function periodLabel(window, { name, first_day: first, last_day: last }) {
  const days = last ? dates.formatRange(new Date(first), new Date(last)) : `from ${dates.format(new Date(first))}`;
  return window.kind === "seasons" ? `Season ${name} (${days})` : days;
}

/** Only a board of a day, week, month or season has these members, and they are null while unknown. `best` names the peak. */
export function tenureLabel({ period_movement: movement, last_period_rank: last, peak_rank: peak, periods_on_chart: periods }, best) {
  if (!movement) return "";
  if (movement === "new") return "New entry";
  return `${last ? `Last period ${count(last)}` : "Back"} · ${best} ${count(peak)} · ${count(periods)} periods`;
}

/** Pairs of a name and a text, in the order of the chart's `show`. */
export function attributeLabels(chart, attributes = {}) {
  const text = (value, type) =>
    type === "timestamp" ? day(value) : type === "boolean" ? (value ? "Yes" : "No") : [value].flat().join(", ");
  return chart.show.filter(({ name }) => (attributes[name] ?? null) !== null).map(({ name, type }) => [name, text(attributes[name], type)]);
}

/** Midnight in UTC is most often a date with no time, which another zone would put on the day before. */
export const day = (seconds) => (seconds % 86400 ? ownDates : dates).format(seconds * 1000);

export const count = (number) => number.toLocaleString();

/** One format for these scores, so that their points line up. Only the windows that estimate are rounded. */
export function scoreFormat(window, scores) {
  const isEstimate = window.kind === "velocity" || window.kind === "decay";
  const decimals = (score) => (/e-/i.test(score) ? 6 : (/\.(\d*[1-9])/.exec(score)?.[1].length ?? 0));
  const digits = isEstimate ? 2 : Math.min(6, scores.reduce((most, score) => Math.max(most, decimals(score)), 0));
  return new Intl.NumberFormat(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits }).format;
}

export const moment = (seconds) => moments.format(seconds * 1000);

export function span(seconds) {
  const [unit, size] = UNITS.find(([, each]) => seconds >= each) ?? UNITS.at(-1);
  return new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "long" }).format(Math.floor(seconds / size));
}

export function ago(seconds) {
  if (seconds < 5) return "just now";
  const [unit, size] = UNITS.find(([, each]) => seconds >= each);
  return relative.format(-Math.floor(seconds / size), unit);
}

/** An error from the service, as a sentence. */
export const sentence = (text) => capitalized(text) + (/[.?!]$/.test(text) ? "" : ".");
