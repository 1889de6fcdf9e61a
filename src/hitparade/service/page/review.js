// The queue of events that are held for review, and a moderator's decisions on them.

import { post } from "./api.js";
import { byId, html, reconcile, setText } from "./dom.js";
import { count, moment, sentence } from "./format.js";

const ACTIONS = {
  approve: ["Approve", "approved", "It counts"],
  refuse: ["Refuse", "refused", "This copy does not count, and an earlier one still does"],
  void: ["Void", "voided", "No copy of it counts"],
};

export function showReview({ total, events }) {
  const rest = total > events.length ? ` These are the oldest ${count(events.length)}.` : "";
  setText(byId("review-note"), total ? `${count(total)} waiting.${rest}` : "Nothing is waiting.");
  byId("reasons").hidden = !total;
  reconcile(byId("review"), events, (event) => JSON.stringify(event), createEntry);
}

export function onDecision(then) {
  byId("reasons").addEventListener("submit", (event) => event.preventDefault());
  byId("review").addEventListener("click", async ({ target: button }) => {
    if (!button.matches("button") || !byId("reasons").reportValidity()) return;
    const entry = button.closest("li");
    const decision = { action: button.value, event_id: entry.dataset.event, who: byId("who").value, why: byId("why").value };
    entry.inert = true;
    try {
      await post("v1/admin/moderation", decision, new AbortController().signal);
      setText(byId("decided"), `${decision.event_id} is ${ACTIONS[decision.action][1]}.`);
      entry.remove();
      then();
    } catch (error) {
      setText(byId("decided"), `The decision on ${decision.event_id} was not confirmed. ${sentence(error.message)}`);
      entry.inert = false;
    }
  });
}

function createEntry({ event_id: id, ts, _has_counted_copy: hasCopy, ...fields }) {
  const given = Object.entries(fields).filter(([, value]) => value !== null).map(([name, value]) => `${name}: ${value}`);
  const about = [moment(ts), ...given, ...(hasCopy ? ["another copy of it counts"] : [])].join(" · ");
  const buttons = Object.entries(ACTIONS).map(([action, [name, , meaning]]) =>
    html("button", { class: "button", type: "button", value: action, title: meaning, "aria-label": `${name} ${id}` }, name),
  );
  return html("li", { "data-event": id }, html("div", {}, html("strong", {}, id), html("p", { class: "aside" }, about)), html("div", {}, ...buttons));
}
