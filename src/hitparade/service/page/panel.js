// The item's dialog: beside the board where there is room, and over it where there is not.

import { byId } from "./dom.js";

const dialog = byId("item");
const wide = matchMedia("(min-width: 60rem)"); // as in item.css

export function openPanel() {
  if (dialog.open) return;
  if (wide.matches) dialog.show();
  else dialog.showModal();
}

export const closePanel = () => dialog.close();

/** The link decides whether the dialog is open, so every way out goes through `dismiss`. */
export function onDismiss(dismiss) {
  byId("close").addEventListener("click", () => dismiss());
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    dismiss();
  });
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.matches(":modal") && dismiss());
  document.addEventListener("keydown", ({ key }) => key === "Escape" && dialog.open && !dialog.matches(":modal") && dismiss());
}

wide.addEventListener("change", () => {
  if (!dialog.open) return;
  closePanel();
  openPanel();
});
