// Names, numbers and times, as people read them.

import { ALL } from "./selection.js";

const countries = new Intl.DisplayNames("en", { type: "region", fallback: "none" });
const relative = new Intl.RelativeTimeFormat("en");
const moments = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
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

export const count = (number) => number.toLocaleString();

/** One format for these scores, so that their points line up. Only the windows that estimate are rounded. */
export function scoreFormat(window, scores) {
  const isEstimate = window.kind === "velocity" || window.kind === "decay";
  const decimals = (score) => (/e-/i.test(score) ? 6 : (/\.(\d*[1-9])/.exec(score)?.[1].length ?? 0));
  const digits = isEstimate ? 2 : Math.min(6, scores.reduce((most, score) => Math.max(most, decimals(score)), 0));
  return new Intl.NumberFormat(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits }).format;
}

export const moment = (seconds) => moments.format(seconds * 1000);

export function ago(seconds) {
  if (seconds < 5) return "just now";
  const [unit, size] = UNITS.find(([, each]) => seconds >= each);
  return relative.format(-Math.floor(seconds / size), unit);
}

/** An error from the service, as a sentence. */
export const sentence = (text) => capitalized(text) + (/[.?!]$/.test(text) ? "" : ".");
