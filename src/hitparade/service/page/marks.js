// The small signs beside an item: its tile and its movement.

import { html } from "./dom.js";
import { count } from "./format.js";
import { showPicture } from "./pictures.js";

const GOLDEN_ANGLE = 137.508; // sets the hues of similar ids far apart

/** An item with no picture gets its number or initials, and a hue that its id decides. */
export function paintTile(tile, { item_id: id, name, attributes }) {
  const words = (name || id).match(/[\p{L}\p{N}]+/gu) ?? ["#"];
  const [first, second = ""] = words.map((word) => [...word][0]);
  const number = /^\d{1,3}$/.test(words.at(-1)) ? words.at(-1) : null;
  const hash = [...id].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
  tile.dataset.sign = number ?? (first + second).toUpperCase();
  showPicture(tile, attributes);
  tile.style.setProperty("--hue", (hash * GOLDEN_ANGLE) % 360);
}

export function showMovement(element, { movement, rank, previous_rank: previous }) {
  const places = previous ? count(Math.abs(previous - rank)) : "";
  const [sign, words] = {
    up: [places, `up ${places}`],
    down: [places, `down ${places}`],
    same: ["", "no change"],
    new: ["New", "new"],
  }[movement] ?? ["", ""];
  if (element.title === words) return;
  element.title = words;
  element.className = `movement ${movement ?? ""}`;
  element.replaceChildren(html("span", { "aria-hidden": true }, sign), html("span", { class: "spoken" }, words));
}
