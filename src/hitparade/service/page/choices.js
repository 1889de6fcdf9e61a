// What there is to pick from: the charts, each dimension's values and the board's periods.

import { get } from "./api.js";
import { valueLabel } from "./format.js";
import { boardQuery, hasPeriods, missingFrom } from "./selection.js";

const [LIFE_MS, LIFE_IF_INCOMPLETE_MS] = [60_000, 3_000];

const kept = new Map();

export const forgetChoices = () => kept.clear();

export const readManifest = (signal) => cached("v1/manifest", {}, signal);

export async function readValues({ chart }, signal) {
  return chart.by.length ? cached("v1/dimensions", { chart: chart.name }, signal) : { dimensions: {} };
}

export async function readPeriods(selection, signal) {
  const canAsk = hasPeriods(selection.window) && !missingFrom(selection).length;
  return canAsk ? cached("v1/periods", boardQuery(selection), signal) : { periods: [], complete: true };
}

/** The values as the boards spell them, for `US` or `Germany`, and the first for a dimension that needs one. */
export function settledValues(selection, { dimensions }) {
  const same = (a, b) => a.localeCompare(b, "en", { sensitivity: "base" }) === 0;
  const spelled = Object.entries(selection.place).map(([name, text]) => {
    const values = dimensions[name] ?? [];
    const isNamed = (value) => valueLabel(name, value) !== value && (same(value, text) || same(valueLabel(name, value), text));
    return [name, values.includes(text) ? text : (values.find(isNamed) ?? text)];
  });
  return Object.fromEntries([...spelled, ...missingFrom(selection).map((name) => [name, dimensions[name]?.[0]])]);
}

export function findPeriod(periods, text) {
  const named = periods.find((each) => each.name === text) ?? periods.find((each) => each.first_day === text);
  return named ?? (text === "previous" ? periods.find((each) => !each.is_current) : undefined);
}

async function cached(path, query, signal) {
  const key = JSON.stringify([path, query]);
  if (!(Date.now() < kept.get(key)?.expires)) {
    const body = await get(path, query, signal);
    kept.set(key, { body, expires: Date.now() + (body.complete === false ? LIFE_IF_INCOMPLETE_MS : LIFE_MS) });
  }
  return kept.get(key).body;
}
