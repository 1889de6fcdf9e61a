// The items' pictures, which come only from the origins that the deployment allows.

import { html } from "./dom.js";

let allowed = null;

/** The browser enforces the policy on redirects too. It can only be narrowed, so it is set once. */
export function allowPictures(pictures) {
  if (allowed || !pictures) return;
  allowed = { attribute: pictures.attribute, origins: pictures.origins.map((each) => new URL(each).origin) };
  const policy = ["img-src 'self'", ...allowed.origins].join(" ");
  document.head.append(html("meta", { "http-equiv": "Content-Security-Policy", content: policy }));
}

export const isPicture = (attribute) => attribute === allowed?.attribute;

/** Lays the picture over the tile, which shows through until it has loaded, or if it does not. */
export function showPicture(tile, attributes) {
  const text = allowed && attributes?.[allowed.attribute];
  const source = text && URL.canParse(text) && allowed.origins.includes(new URL(text).origin) ? String(text) : "";
  if ((tile.dataset.picture ?? "") === source) return;
  tile.dataset.picture = source;
  tile.querySelector("img")?.remove();
  if (!source) return;
  const image = html("img", { alt: "", loading: "lazy", referrerpolicy: "no-referrer", src: source });
  image.onerror = () => image.remove();
  tile.append(image);
}
