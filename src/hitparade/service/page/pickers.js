// The controls for chart, window, dimensions and period. They are native ones, which brings the keyboard with them.

import { byId, html, reconcile, setText } from "./dom.js";
import { label, periodLabel, valueLabel, windowLabel } from "./format.js";
import { ALL } from "./selection.js";

/** `pick` gets the query parameter that changed. */
export function onPick(pick) {
  byId("pickers").addEventListener("change", ({ target }) => pick({ [target.name]: target.value.trim() }));
}

/** `known` is the answer of v1/dimensions, once there is one. */
export function showPickers(manifest, selection, known, periods) {
  byId("pickers").hidden = false;
  showPeriods(selection, periods);
  showRadios("chart", manifest.charts, selection.chart, (chart) => label(chart.name));
  showRadios("window", selection.chart.windows, selection.window, windowLabel);
  const isTyped = Boolean(known?.truncated);
  reconcile(
    byId("dimensions"),
    selection.chart.by,
    (name) => `${isTyped} ${name}`,
    isTyped ? textField : menu,
    (field, name) => {
      const unset = selection.chart.rollup.includes(name) ? ALL : "";
      (isTyped ? fillTextField : fillMenu)(field, known?.dimensions[name] ?? [], selection.place[name], unset);
    },
  );
}

function showPeriods({ chart, window, period }, periods) {
  const select = byId("period");
  const valueOf = (each) => (each.is_current ? "" : each.name);
  select.parentNode.hidden = periods.length < 2 || chart.by.includes("period");
  setText(select.labels[0], window.kind === "seasons" ? "Season" : "Period");
  reconcile(select, periods, valueOf, (each) => new Option("", valueOf(each)), (option, each) => {
    setText(option, `${each.is_current ? "Now: " : ""}${periodLabel(window, each)}`);
  });
  if (select.value !== (period ?? "")) select.value = period ?? "";
}

export function showRadios(name, choices, chosen, labelOf) {
  reconcile(
    byId(name),
    choices,
    (choice) => choice.name,
    (choice) => html("label", {}, html("input", { type: "radio", name, value: choice.name }), html("span", {}, labelOf(choice))),
    (radio, choice) => (radio.control.checked = choice.name === chosen.name),
  );
}

function field(name, tag, attributes) {
  const id = `dimension-${name}`;
  return html("div", { class: "field" }, html("label", { for: id }, label(name)), html(tag, { id, name, ...attributes }));
}

const menu = (name) => field(name, "select", {});

function textField(name) {
  const made = field(name, "input", { list: `values-${name}`, autocomplete: "off", autocapitalize: "off" });
  made.append(html("datalist", { id: `values-${name}` }));
  return made;
}

function fillMenu(field, values, chosen, unset) {
  const select = field.querySelector("select");
  const text = (value) => (value ? valueLabel(select.name, value) : "Choose…");
  const listed = [...new Set(chosen ? [...values, chosen] : values)];
  listed.sort((a, b) => text(a).localeCompare(text(b), undefined, { numeric: true }));
  if (unset || !chosen) listed.unshift(unset);
  reconcile(select, listed, String, (value) => new Option(text(value), value));
  if (select.value !== (chosen ?? unset)) select.value = chosen ?? unset;
}

function fillTextField(field, values, chosen = "", unset) {
  const input = field.querySelector("input");
  reconcile(field.querySelector("datalist"), values, String, (value) => new Option("", value));
  input.placeholder = unset ? "All" : "Type a value";
  // A refresh must not undo what is being typed.
  if (input.dataset.chosen !== chosen) input.value = input.dataset.chosen = chosen;
}
