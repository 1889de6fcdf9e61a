// The operators' view: whether boards are being published, the last runs, and the rejects.

import { get, now } from "./api.js";
import { troubleOf } from "./condition.js";
import { byId, html, reconcile, setText } from "./dom.js";
import { ago, count, label, moment, sentence, span } from "./format.js";
import { onDecision, showReview } from "./review.js";
import { askForToken } from "./token.js";
import { keepUp, whileSeen } from "./updates.js";

const NONE = "–";
const LAKE_EVERY_MS = 30_000; // the rejects and the review queue are scans of the lake
const LONGEST_EXAMPLE = 300;

let lakeDueAt = 0;

const restart = whileSeen((signal) => {
  if (byId("unlock").hidden) keepUp({ refresh, source: () => null, tick: () => null }, signal);
});

async function refresh(_, signal) {
  try {
    const status = await get("v1/admin/status", {}, signal);
    showStatus(status);
    if (Date.now() >= lakeDueAt) await readLake(status, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.isDenial) return unlock(error);
    showVerdict("bad", "The status could not be read", `${sentence(error.message)} The page keeps trying.`, []);
    byId("gauges").replaceChildren();
  }
}

async function readLake({ has_lake: hasLake }, signal) {
  const ask = (path, empty) => (hasLake ? get(path, {}, signal) : empty);
  const [review, rejects] = await Promise.allSettled([ask("v1/admin/review", { total: 0, events: [] }), ask("v1/admin/quarantine", { reasons: [] })]);
  signal.throwIfAborted();
  if (review.value) showReview(review.value);
  else setText(byId("review-note"), sentence(review.reason.message));
  if (rejects.value) showRejects(rejects.value);
  else setText(byId("rejects-note"), sentence(rejects.reason.message));
  lakeDueAt = hasLake && review.value && rejects.value ? Date.now() + LAKE_EVERY_MS : 0;
}

function showStatus(status) {
  const { problems, lag, published } = status;
  const trouble = troubleOf(status);
  document.title = `Status – ${status.title}`;
  setText(byId("title"), `${status.title}: status`);
  if (trouble) showVerdict(trouble.name === "new" && !problems.length ? "new" : "bad", trouble.title, trouble.detail, problems);
  else showVerdict(problems.length ? "bad" : "good", problems.length ? "It needs attention" : "All is well", "", problems);

  const server = (name, isUp) => [name, isUp ? "Up" : "Down", "", !isUp];
  const layer = (name, last) => {
    if (!last) return [name, status.redis_up ? "None" : "Unknown", "", false];
    return [name, ago(now() - last.generated_at), `${count(last.boards)} as of ${moment(last.as_of)}`, last.stale];
  };
  const lagging = ["Lag", !lag ? "Unknown" : lag.messages ? span(lag.seconds) : "None", lag?.messages ? `${count(lag.messages)} unread` : "", false];
  const gauges = [
    server("Redis", status.redis_up),
    ...(status.reads_kafka ? [server("Kafka", status.kafka_up), lagging] : []),
    layer("Live boards", published.live),
    layer("Exact boards", published.exact),
  ];
  const create = ([name]) => html("div", { class: "card" }, html("dt", {}, name), html("dd", {}), html("dd", { class: "aside" }));
  reconcile(byId("gauges"), gauges, ([name]) => name, create, (gauge, [, value, detail, isBad]) => {
    gauge.classList.toggle("bad", isBad);
    setText(gauge.children[1], value);
    setText(gauge.children[2], detail);
  });
  showRuns(status.last_runs);
}

function showVerdict(kind, title, detail, problems) {
  byId("verdict").dataset.kind = kind;
  setText(byId("condition"), title);
  setText(byId("detail"), detail);
  // The messages mark a command with backticks, as in a terminal.
  const marked = (text) => sentence(text).split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));
  reconcile(byId("problems"), problems, String, (text) => html("li", {}, ...marked(text)));
}

function showRuns(runs) {
  const percent = new Intl.NumberFormat(undefined, { style: "percent", maximumFractionDigits: 1 }).format;
  showTable("runs", "No batch has run yet.", runs.map((run) => [
    moment(run.as_of),
    label(run.kind),
    label(run.outcome ?? NONE),
    run.received === null ? NONE : `${count(run.counted)} of ${count(run.received)}`,
    run.live_overlap === null ? NONE : percent(run.live_overlap),
    run.findings ?? NONE,
  ]));
  runs.forEach((run, at) => (byId("runs").rows[at].cells[2].className = run.outcome));
}

function showRejects({ reasons }) {
  showTable("rejects", "No event was rejected.", reasons.map((each) => [
    each.reason,
    count(each.count),
    moment(each.last_arrival),
    each.example?.slice(0, LONGEST_EXAMPLE) ?? NONE,
  ]));
}

function showTable(id, whenEmpty, rows) {
  const table = byId(id).parentNode;
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  table.hidden = !rows.length;
  setText(byId(`${id}-note`), rows.length ? "" : whenEmpty);
  reconcile(byId(id), [...rows.entries()], JSON.stringify, ([, cells]) => html("tr", {}, ...cells.map((text, at) => html("td", { "data-name": names[at] }, text))));
}

async function unlock(error) {
  const entered = askForToken(byId("status"), /closed/.test(error.message) ? sentence(error.message) : undefined);
  restart();
  await entered;
  restart();
}

onDecision(() => {
  lakeDueAt = 0;
  restart();
});
restart();
