// Polls the open routes, and shows the instance as a whole.

import { request, startToken } from "./api.js";
import { byId, element, say, requestTracker, update } from "./dom.js";
import { bytes, duration, instant, since, sum } from "./format.js";
import { startDeadLetterDialog } from "./deadletter.js";
import { followDeadLetters, startDeadLetterList } from "./deadletters.js";
import { LAG, RATE, showFigure } from "./plot.js";
import { showTable, startTable, tableInDialog } from "./table.js";
import { countOpenDeadLetters, selectTables, showTables, startTables } from "./tables.js";

const POLL_EVERY = 2000;
const PROMPTLY = { timeout: 5000 };
const SILENT_HEARTBEAT = 120;

const startRequest = requestTracker();
let status;
let past = { times: [], tables: new Map() };

function showReadiness(tone, text) {
  byId("readiness").className = `state ${tone}`;
  say("readiness", text);
}

function draw() {
  if (!status) return;
  say("identity", `group ${status.group} · into ${status.destination} · up ${since(status.started, status.now)}`);
  say("not-ready", status.ready ? "" : `Not ready: ${status.not_ready}`);
  showFigure(byId("all-lag"), "Worst lag", LAG, past.times, past.all, Math.max(0, ...status.tables.map((t) => t.lag_seconds)));
  showFigure(byId("all-rate"), "Events a second", RATE, past.times, past.all);
  say("buffer", `${bytes(status.buffer_bytes)} of ${bytes(status.buffer_limit_bytes)}`);
  byId("buffer-meter").value = status.buffer_bytes / status.buffer_limit_bytes;
  const beats = status.heartbeats.toSorted((a, b) => (b.age_seconds > SILENT_HEARTBEAT) - (a.age_seconds > SILENT_HEARTBEAT)).map((h) =>
    element("li", "", element("span", `state ${h.age_seconds > SILENT_HEARTBEAT ? "bad" : "good"}`, `${duration(Math.round(h.age_seconds))} ago`), ` ${h.topic}`));
  update(byId("heartbeats"), beats.length > 0 ? beats : [element("li", "quiet", "None seen, so a dead connector looks like an idle source.")]);
  showTables(status, past, draw);
  showTable(status, past);
}

// Only the tables on show are asked for, which keeps the answer small.
async function fetchHistory() {
  const isLatest = startRequest();
  const names = [...selectTables(status).tables.map((t) => t.name), tableInDialog()].filter(Boolean);
  const answer = await request(`v1/history?${new URLSearchParams(names.map((name) => ["table", name]))}`, PROMPTLY);
  if (isLatest()) past = { ...answer, tables: new Map(Object.entries(answer.tables)) };
}

function showOutage(error) {
  const text = error ? `${error.message}. ${status ? `What you see is from ${instant(status.now)}. ` : ""}Trying again…` : "";
  say("outage", text);
  say("table-outage", text);
  document.body.classList.toggle("stale", Boolean(error));
  if (error) showReadiness("bad", "no answer");
  else showReadiness(status.ready ? "good" : "warn", status.ready ? "ready" : "not ready");
}

async function poll() {
  try {
    if (document.hidden && status) return;
    status = await request("v1/status", PROMPTLY);
    await fetchHistory();
    draw();
    followDeadLetters(status.dead_letters_known ? sum(status.tables, countOpenDeadLetters) : undefined);
    showOutage(null);
  } catch (error) {
    showOutage(error);
  } finally {
    setTimeout(poll, POLL_EVERY);
  }
}

for (const close of document.querySelectorAll("dialog .close")) {
  close.addEventListener("click", () => close.closest("dialog").close());
}
startTables(() => {
  draw();
  if (status) fetchHistory().then(draw, showOutage);
});
startTable();
startDeadLetterList();
startDeadLetterDialog();
startToken();
poll();
