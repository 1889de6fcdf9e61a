// The fields that search a board and jump to a rank.

import { byId } from "./dom.js";

const TYPING_MS = 250;

const [text, rank] = [byId("search"), byId("rank")];
let typing;

export function onFind({ search, jump }) {
  const searchNow = () => {
    clearTimeout(typing);
    typing = null;
    search(text.value.trim());
  };
  text.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(searchNow, TYPING_MS);
  });
  onSubmit(text, searchNow);
  onSubmit(rank, () => jump(rank.valueAsNumber));
}

export function showFinder(selection) {
  byId("finder").hidden = false;
  // What is being typed stays as it is.
  if (!typing && text.value.trim() !== (selection.search ?? "")) text.value = selection.search ?? "";
  if (document.activeElement !== rank) rank.value = "";
}

function onSubmit(input, action) {
  input.form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}
