// A member's own feed. The link's token names the viewer and the scope, and opens nothing else.

import { ApiError, address, get } from "./api.js";
import { setBlank, setNotice, showEntries, showLoading, showNothing } from "./card.js";
import { byId, setText } from "./dom.js";
import { moment, sentence, windowLabel } from "./format.js";
import { showFreshness } from "./freshness.js";
import { onPick, showRadios } from "./pickers.js";
import { allowPictures } from "./pictures.js";
import { keepToken, readToken } from "./token.js";
import { keepUp, whileSeen } from "./updates.js";

const [PAGE, MOST_ROWS] = [20, 100];

let manifest, windowName, isOver;
let rows = PAGE;

/** A public feed needs no link, and takes its scope from the address. */
const query = () => ({ scope: manifest.scope ? null : new URLSearchParams(location.search).get("scope"), window: windowName, k: rows });

const restart = whileSeen((signal) => {
  const source = () => manifest && address("v1/popular/updates", query());
  if (!isOver) keepUp({ refresh, source, tick: () => Math.max(manifest?.tick_seconds ?? 0, 2) }, signal);
});

async function refresh(pushed, signal) {
  try {
    if (pushed instanceof ApiError) throw pushed;
    manifest ??= await get("v1/popular/manifest", {}, signal);
    show(pushed ?? (await get("v1/popular", query(), signal)));
  } catch (error) {
    if (signal.aborted) return;
    // Without an answer, nothing says that the member may still see these rows.
    if (error.isDenial) end(error);
    else showNothing("The feed could not be loaded", `${sentence(error.message)} The page keeps trying.`, "failed");
  }
}

function show(feed) {
  const [chart] = manifest.charts;
  const window = chart.windows.find((each) => each.name === feed.window);
  allowPictures(manifest.pictures);
  setText(byId("title"), manifest.title);
  setText(byId("heading"), `Popular in ${feed.scope}`);
  setText(byId("caption"), manifest.scope ? "Only what you may see" : "");
  document.title = `Popular in ${feed.scope} – ${manifest.title}`;
  byId("pickers").hidden = chart.windows.length < 2;
  showRadios("window", chart.windows, window, windowLabel);
  showEntries({ chart, window }, feed.top);
  showFreshness(feed);
  byId("paging").hidden = feed.top.length < rows || rows >= MOST_ROWS;
  setBlank(...(feed.top.length ? [] : ["Nothing here yet", "It fills in by itself."]));
  setNotice(feed.stale ? `This feed may be out of date. It stands as of ${moment(feed.as_of)}.` : "");
}

function end(error) {
  const title = /expired/.test(error.message) ? "This link has expired" : readToken() ? "This link is not valid" : "This page needs a link";
  isOver = true;
  restart();
  byId("pickers").hidden = true;
  showNothing(title, "Open the feed again from the application that sent you here.");
}

/** The token leaves the address, so that a member who shares the page does not share the feed. */
function takeLink() {
  if (/^#[\w.-]+$/.test(location.hash)) keepToken(location.hash.slice(1));
  else if (new URLSearchParams(location.search).has("scope")) keepToken("");
  history.replaceState(null, "", location.pathname + location.search);
  [manifest, isOver] = [null, false];
  showNothing();
  showLoading();
  restart();
}

onPick(({ window }) => {
  [windowName, rows] = [window, PAGE];
  showLoading();
  restart();
});
byId("more").addEventListener("click", () => {
  rows = Math.min(rows + PAGE, MOST_ROWS);
  restart();
});
addEventListener("hashchange", takeLink);
takeLink();
