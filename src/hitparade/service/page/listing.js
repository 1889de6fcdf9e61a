// Reads the rows that are shown. A listing has the members of a page of /v1/charts.

import { ApiError, address, get } from "./api.js";
import { boardKey, boardQuery, rowsQuery } from "./selection.js";

const SEARCH_LIFE_MS = 10_000; // a search among every item is the costly call

let lastSearch = {};

export const updatesAddress = (selection) => address("v1/charts/updates", { ...boardQuery(selection), ...rowsQuery(selection) });

/** `period` is the past one that is picked, if any. */
export const hasEveryItem = (selection, period) => selection.chart.every_item && (!period || period.has_every_item);

export function askLeaderboard(route, selection, query, signal) {
  const { chart, ...board } = boardQuery(selection);
  return get(`v1/leaderboards/${encodeURIComponent(chart)}/${route}`, { ...board, season: selection.period, ...query }, signal);
}

/** A leaderboard has every item, and the board has the movement of its top. Either will do without the other. */
export async function readListing(selection, period, pushed, signal) {
  const [board, all] = await Promise.allSettled([
    !period || period.has_final ? readBoard(selection, pushed, signal) : null,
    hasEveryItem(selection, period) ? readLeaderboard(selection, signal) : null,
  ]);
  signal.throwIfAborted();
  if (all.value) return merged(board.value, all.value);
  if (board.value) return board.value;
  throw board.reason ?? all.reason;
}

async function readBoard(selection, pushed, signal) {
  if (pushed instanceof ApiError) throw pushed;
  return pushed ?? get("v1/charts", { period: selection.period, ...boardQuery(selection), ...rowsQuery(selection) }, signal);
}

async function readLeaderboard(selection, signal) {
  const key = JSON.stringify([boardKey(selection), rowsQuery(selection)]);
  if (lastSearch.key === key && Date.now() < lastSearch.expires) return lastSearch.found;
  const found = await askLeaderboard("top", selection, rowsQuery(selection), signal);
  if (selection.search) lastSearch = { key, found, expires: Date.now() + SEARCH_LIFE_MS };
  return found;
}

function merged(board, all) {
  const onBoard = new Map(board?.top.map((entry) => [entry.item_id, entry]));
  const top = all.top.map((player) => {
    const entry = onBoard.get(player.item_id);
    // Ranks may be shared here and not there, and the places gained must stay the same.
    const previous = entry?.previous_rank && entry.previous_rank + player.rank - entry.rank;
    return { ...entry, ...player, previous_rank: previous };
  });
  return { ...board, ...all, top };
}
