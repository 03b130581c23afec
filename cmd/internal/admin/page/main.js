// Polls the open routes, and shows the group and the instance as a whole.

import { request, startToken } from "./api.js";
import { byId, element, say, requestTracker, update } from "./dom.js";
import { bytes, duration, instant, since } from "./format.js";
import { startDeadLetterDialog } from "./deadletter.js";
import { followDeadLetters, startDeadLetterList } from "./deadletters.js";
import { startPause } from "./pause.js";
import { LAG, latestRate, RATE, showFigure } from "./plot.js";
import { startQuestion } from "./question.js";
import { showTable, startTable, tableInDialog } from "./table.js";
import { selectTables, showTables, startTables } from "./tables.js";
import { isSilent, showNoVerdict, showVerdict } from "./verdict.js";

const POLL_EVERY = 2000;
const PROMPTLY = { timeout: 5000 };

const startRequest = requestTracker();
let status;
let past = { times: [], tables: new Map() };

function worstLag() {
  if (!status.group_known) return undefined;
  return status.tables.reduce((worst, table) => Math.max(worst, table.group?.lag_seconds ?? 0), 0);
}

function showHeartbeats() {
  const silentFirst = status.heartbeats.toSorted((a, b) => isSilent(b) - isSilent(a));
  const lines = silentFirst.map((heartbeat) => {
    const age = element("span", `state ${isSilent(heartbeat) ? "bad" : "good"}`, `${duration(Math.round(heartbeat.age_seconds))} ago`);
    return element("li", "", age, ` ${heartbeat.topic}`);
  });
  update(byId("heartbeats"), lines.length > 0 ? lines : [element("li", "quiet", "None seen, so a dead connector looks like an idle source.")]);
}

function draw() {
  if (!status) return;
  say("identity", `group ${status.group} · into ${status.destination} · up ${since(status.started, status.now)}`);
  showFigure(byId("all-lag"), "Worst lag in the group", LAG, past.times, past.all, worstLag());
  showFigure(byId("all-rate"), "Events a second here", RATE, past.times, past.all, latestRate(past.all));
  say("buffer", `${bytes(status.buffer_bytes)} of ${bytes(status.buffer_limit_bytes)}`);
  byId("buffer-meter").value = status.buffer_bytes / status.buffer_limit_bytes;
  showHeartbeats();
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
  if (error) showNoVerdict();
  else showVerdict(status);
}

// A hidden tab keeps only its verdict up to date, which its title shows.
async function refresh() {
  try {
    const isFirst = status === undefined;
    status = await request("v1/status", PROMPTLY);
    if (isFirst || !document.hidden) {
      await fetchHistory();
      draw();
      followDeadLetters(status);
    }
    showOutage(null);
  } catch (error) {
    showOutage(error);
  }
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_EVERY);
}

for (const close of document.querySelectorAll("dialog .close")) {
  close.addEventListener("click", () => close.closest("dialog").close());
}
startTables(() => {
  draw();
  if (status) fetchHistory().then(draw, showOutage);
});
startTable();
startPause(refresh);
startQuestion();
startDeadLetterList();
startDeadLetterDialog();
startToken();
poll();
