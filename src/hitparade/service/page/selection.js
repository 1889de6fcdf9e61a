// What is shown, and its link: {chart, window, place: {dimension: value}, item}.

export const ALL = "all";

/** Fills in what the query leaves out, and replaces what the manifest lacks. */
export function select(manifest, search) {
  const query = new URLSearchParams(search);
  const named = (choices, name) => choices.find((each) => each.name === query.get(name)) ?? choices[0];
  const chart = named(manifest.charts, "chart");
  const window = named(chart.windows, "window");
  const given = chart.by.map((name) => [name, query.get(name)]).filter(([, value]) => value && value !== ALL);
  return { chart, window, place: Object.fromEntries(given), item: query.get("item_id") || null };
}

/** What the query names and `select` had to replace, such as "chart “old”". */
export function unknownIn(selection, search) {
  const query = new URLSearchParams(search);
  const name = ["chart", "window"].find((each) => query.get(each) && query.get(each) !== selection[each].name);
  return name ? `${name} “${query.get(name)}”` : null;
}

/** The dimensions that have no rollup and no value yet. */
export const missingFrom = ({ chart, place }) => chart.by.filter((name) => !chart.rollup.includes(name) && !place[name]);

export const boardQuery = ({ chart, window, place }) => ({ chart: chart.name, window: window.name, ...place });

export const boardKey = (selection) => JSON.stringify(boardQuery(selection));

/** `changes` are query parameters; null removes one. */
export function linkTo(selection, changes = {}) {
  const query = Object.entries({ ...boardQuery(selection), item_id: selection.item, ...changes });
  return `?${new URLSearchParams(query.filter(([, value]) => value))}`;
}
