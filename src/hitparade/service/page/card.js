// The card that holds a list: its loading state, its notice, and what stands in place of rows.

import { byId, html, setText } from "./dom.js";
import { showFreshness } from "./freshness.js";
import { clearRows, showRows } from "./rows.js";

const card = byId("board");

/** The old rows stay, dimmed, so the page does not collapse between two boards. */
export function showLoading() {
  card.ariaBusy = "true";
  setBlank();
  setNotice();
}

/** `link` gives the address of an entry's panel, on a page that has one. */
export function showEntries(selection, entries, link) {
  showRows(selection, entries, { animate: card.ariaBusy !== "true", link });
  card.ariaBusy = "false";
}

export function showNothing(title, detail, kind) {
  card.ariaBusy = "false";
  setText(byId("caption"), "");
  for (const footer of card.querySelectorAll(".paging")) footer.hidden = true;
  clearRows();
  showFreshness(null);
  setNotice();
  setBlank(title, detail, kind);
}

export function setBlank(title = "", detail = "", kind = "empty") {
  const blank = byId("blank");
  blank.dataset.kind = kind;
  if (blank.textContent === title + detail) return;
  blank.replaceChildren(...(title ? [html("h3", {}, title), html("p", {}, detail)] : []));
}

export function setNotice(text = "") {
  const notice = byId("notice");
  if (notice.textContent !== text) notice.replaceChildren(...(text ? [html("p", { class: "notice" }, text)] : []));
}
