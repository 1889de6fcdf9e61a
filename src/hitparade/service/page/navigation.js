// The browser's history. Only its newest entry has an open item, so Back never reopens one that was closed.

const REST_MS = 150;

let noting;
let isGoingBack = false; // history.back() takes a moment, in which a second Escape would go further

const amend = (state, link) => history.replaceState({ ...history.state, ...state }, "", link);

export const replaceLink = (link) => amend({}, link);

/** Where the reader had scrolled to, the last time that this entry was shown. */
export const rememberedScroll = () => history.state?.scroll ?? 0;

/** Goes from one place to another. Each is {link, list}, where `list` is the link without its item. */
export function navigate(from, to) {
  if (isGoingBack) return;
  noteScroll();
  const isOverList = history.state?.beneath === from.list;
  if (from.link === from.list) return history.pushState({ beneath: from.list, scroll: scrollY }, "", to.link);
  isGoingBack = to.link === from.list && isOverList;
  if (isGoingBack) return history.back();
  if (to.list === from.list || isOverList) return replaceLink(to.link);
  replaceLink(from.list);
  history.pushState({ beneath: from.list, scroll: scrollY }, "", to.link);
}

function noteScroll() {
  clearTimeout(noting);
  if (document.querySelector("#board[aria-busy=false]")) amend({ scroll: scrollY });
}

// The rows arrive after the browser would have restored the scroll.
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(noting);
  noting = setTimeout(noteScroll, REST_MS);
});
addEventListener("popstate", () => {
  isGoingBack = false;
  clearTimeout(noting);
});
addEventListener("beforeunload", noteScroll);
