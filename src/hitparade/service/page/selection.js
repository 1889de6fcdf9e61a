// What is shown, and its link: {chart, window, place: {dimension: value}, period, first, rows, search, item}.

import { address } from "./api.js";

export const ALL = "all";
export const PAGE = 50;
export const MOST_ROWS = 10_000;

/** These query parameters go back to the top of a board. */
export const TOP = { from_rank: null, k: null };

export const hasPeriods = (window) => window.kind === "calendar" || window.kind === "seasons";

/** Fills in what the query leaves out, and replaces what the manifest lacks. */
export function select(manifest, link) {
  const query = new URLSearchParams(link);
  const named = (choices, name) => choices.find((each) => each.name === query.get(name)) ?? choices[0];
  const chart = named(manifest.charts, "chart");
  const window = named(chart.windows, "window");
  const given = chart.by.map((name) => [name, query.get(name)]).filter(([, value]) => value && value !== ALL);
  const own = (name) => (!chart.by.includes(name) && query.get(name)?.trim()) || null;
  const whole = (name, most) => Math.min(Math.max(parseInt(own(name)) || 0, 0), most);
  const search = own("search");
  return {
    chart,
    window,
    place: Object.fromEntries(given),
    period: own("period") ?? own("season"),
    first: (!search && whole("from_rank", 1e9)) || 1,
    rows: whole("k", MOST_ROWS) || PAGE,
    search,
    item: query.get("item_id") || null,
  };
}

/** What the query names and `select` had to replace, such as "chart “old”". */
export function unknownIn(selection, link) {
  const query = new URLSearchParams(link);
  const name = ["chart", "window"].find((each) => query.get(each) && query.get(each) !== selection[each].name);
  return name ? `${name} “${query.get(name)}”` : null;
}

/** The dimensions that have no rollup and no value yet. */
export const missingFrom = ({ chart, place }) => chart.by.filter((name) => !chart.rollup.includes(name) && !place[name]);

export const boardQuery = ({ chart, window, place }) => ({ chart: chart.name, window: window.name, ...place });

export const boardKey = (selection) => JSON.stringify([boardQuery(selection), selection.period]);

/** The parameters that say which of a board's entries are shown. */
export function rowsQuery({ first, rows, search }) {
  return { ...(first > 1 && { from_rank: first }), ...(search && { search }), k: rows };
}

/** `changes` are query parameters; null removes one. */
export function linkTo(selection, changes = {}) {
  const { period, rows, item } = selection;
  const shown = { ...(period && { period }), ...rowsQuery(selection), k: rows === PAGE ? null : rows };
  return address("", { ...boardQuery(selection), ...shown, item_id: item, ...changes });
}
