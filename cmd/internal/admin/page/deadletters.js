// The list of dead letters, and replays.

import { requestWithToken, onTokenChange, Refusal, unlocked } from "./api.js";
import { button, byId, cell, element, onPress, say, showPager, requestTracker, update } from "./dom.js";
import { count, instant } from "./format.js";
import { openDeadLetter } from "./deadletter.js";

const PAGE_SIZE = 20;
const LINES_KEPT = 3;
const startRequest = requestTracker();
const replaying = new Set();
// Where each page up to the present one starts, and where the following one does.
let pageStarts = [""];
let next = null;
let open;
let failed = false;

function rowOf(entry) {
  const action = button("", "Replay", () => replay({ id: entry.id }, entry.id));
  action.setAttribute("aria-label", `Replay ${entry.id}`);
  return element(
    "tr",
    "",
    element("td", "", button("link name", entry.id, () => openDeadLetter(entry.id))),
    cell("Table", "", element("div", "name", entry.table)),
    cell("State", "", element("span", `state ${entry.state === "replaying" ? "quiet" : "warn"}`, entry.state)),
    cell("Reason", "", entry.reason, element("small", "quiet", entry.error)),
    cell("When", "short quiet", instant(entry.time)),
    element("td", "", entry.state === "replaying" ? "" : action),
  );
}

function show(entries, note) {
  const hadFocus = byId("letters").contains(document.activeElement);
  update(byId("letters"), entries.map(rowOf));
  if (hadFocus && !byId("letters").contains(document.activeElement)) byId("letters-title").focus({ preventScroll: true });
  byId("letters-table").hidden = byId("replay-all").hidden = entries.length === 0;
  byId("letters-refresh").hidden = !unlocked();
  showPager("letters", pageStarts.length > 1, next !== null);
  say("letters-note", note);
}

async function load(wanted = pageStarts) {
  const isLatest = startRequest();
  if (!unlocked()) {
    pageStarts = [""];
    next = null;
    failed = false;
    say("letters-problem", "");
    show([], `${open === undefined ? "" : `${count(open)} open. `}Enter the admin token to see and replay dead letters.`);
    return;
  }
  try {
    const page = await requestWithToken(`v1/dlq?${new URLSearchParams({ limit: PAGE_SIZE, after: wanted.at(-1) })}`);
    if (!isLatest()) return;
    if (page.entries.length === 0 && wanted.length > 1) return await load([""]);
    pageStarts = wanted;
    next = page.next;
    failed = false;
    say("letters-problem", "");
    show(page.entries, page.entries.length > 0 ? `Page ${pageStarts.length}` : "There are no open dead letters.");
  } catch (error) {
    if (!isLatest()) return;
    failed = true;
    say("letters-problem", `Could not list the dead letters: ${error.message}`);
  }
}

// Called with each status. The list is fetched again only if the count has changed, or to retry.
export function followDeadLetters(openNow) {
  if (openNow === open && !failed) return;
  open = openNow;
  failed = false;
  load();
}

function outcomeOf(job) {
  if (job.matched === 0) return "nothing was pending.";
  const snapshots = job.need_snapshot > 0 ? ` Of the stale, ${count(job.need_snapshot)} need a snapshot.` : "";
  return `${count(job.applied)} applied, ${count(job.stale)} stale, ${count(job.failed)} failed again.${snapshots}`;
}

// A replay goes on in Kafka without this instance, so polling outlasts an outage.
async function awaitJob(job, report) {
  let trouble = "";
  while (!job.done) {
    const finished = job.applied + job.stale + job.failed;
    report("", Object.assign(element("progress"), { max: job.matched, value: finished }), `${count(finished)} of ${count(job.matched)} done${trouble}`);
    await new Promise((resolve) => setTimeout(resolve, 500));
    if (!unlocked()) throw new Error("the token was forgotten");
    try {
      job = await requestWithToken(`v1/dlq/replays/${encodeURIComponent(job.id)}`);
      trouble = "";
    } catch (error) {
      if (error instanceof Refusal && error.status < 500) throw error;
      trouble = `; ${error.message}`;
    }
  }
  return job;
}

async function replay(filter, what) {
  if (replaying.has(what)) return;
  replaying.add(what);
  const line = element("p");
  const report = (tone, progress, text) => {
    line.className = tone;
    update(line, [progress, `Replay of ${what}: ${text}`].filter(Boolean).map((part) => element("span", "", part)));
  };
  byId("replays").prepend(line);
  [...byId("replays").querySelectorAll("p:not(:has(progress))")].slice(LINES_KEPT).forEach((old) => old.remove());
  report("", element("progress"), "starting");
  try {
    const headers = { "Content-Type": "application/json", Prefer: "wait=0" };
    const started = await requestWithToken("v1/dlq/replay", { method: "POST", headers, body: JSON.stringify(filter) });
    load();
    const job = await awaitJob(started, report);
    report(job.failed + job.need_snapshot > 0 ? "warn" : "good", null, outcomeOf(job));
  } catch (error) {
    report("bad", null, `the outcome is unknown: ${error.message}`);
  }
  replaying.delete(what);
  load();
}

export function startDeadLetterList() {
  onPress("letters-refresh", () => load());
  onPress("letters-previous", () => load(pageStarts.slice(0, -1)));
  onPress("letters-next", () => load([...pageStarts, next]));
  onPress("replay-all", () => replay({}, "all pending"));
  onTokenChange(() => {
    byId("replays").replaceChildren();
    load([""]);
  });
  load();
}
