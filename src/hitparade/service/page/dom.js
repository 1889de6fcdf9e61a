// Builds elements. Strings become text nodes, so an id or a name is never read as markup.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Rewriting the same text would drop a selection, and make a screen reader say it again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Gives `parent` one child for each entry, reusing by key, and keeps the focus where it is. */
export function reconcile(parent, entries, keyOf, create, update = () => {}) {
  const old = [...parent.children];
  const known = new Map(old.map((child) => [child.dataset.key, child]));
  const focusAt = old.findIndex((child) => child.contains(document.activeElement));
  const children = entries.map((entry) => {
    const child = known.get(keyOf(entry)) ?? create(entry);
    child.dataset.key = keyOf(entry);
    update(child, entry);
    return child;
  });
  if (children.length === old.length && children.every((child, i) => child === old[i])) return;

  // Moving an element blurs it, so the others move around the one with the focus.
  const kept = new Set(children);
  for (const child of old) if (!kept.has(child)) child.remove();
  let next = null;
  for (const child of children.toReversed()) {
    const isPlaced = child.parentNode && child.nextSibling === next;
    if (!isPlaced && child !== old[focusAt]) parent.insertBefore(child, next);
    next = child;
  }
  if (focusAt >= 0 && !kept.has(old[focusAt])) {
    (children[focusAt] ?? children.at(-1))?.querySelector("a, input, select")?.focus({ preventScroll: true });
  }
}
