// The list of dead letters, the newest first.

import { requestWithToken, onTokenChange, unlocked } from "./api.js";
import { button, byId, cell, element, onPress, say, showPager, requestTracker, update, updateRows } from "./dom.js";
import { count, counted, instant, sum } from "./format.js";
import { openDeadLetter } from "./deadletter.js";
import { ask } from "./question.js";
import { countReplayable, discard, replay } from "./replays.js";
import { countOpenDeadLetters } from "./states.js";

const PAGE_SIZE = 20;
const FILTERS = ["table", "reason", "state"];
const STATE_TONES = { pending: "warn", "needs-snapshot": "warn" };
const NO_PAGE = { entries: [], next: null, total: 0 };

const startRequest = requestTracker();
// What became of the entries that were acted on, by id. They keep their rows until the user moves on.
const outcomes = new Map();
// Where each page up to the present one starts.
let pageStarts = [""];
let page = NO_PAGE;
let rows = [];
let status;
let loads = 0;

function chosenFilter() {
  return Object.fromEntries(FILTERS.map((name) => [name, byId(`letters-${name}-filter`).value]).filter(([, value]) => value));
}

function actionButton(label, entry, usable, action) {
  const node = button("", label, () => usable && action(entry));
  node.setAttribute("aria-label", `${label} ${entry.id}`);
  node.setAttribute("aria-disabled", !usable);
  return node;
}

function actionsOf(entry) {
  const outcome = outcomes.get(entry.id);
  const canReplay = !outcome?.busy && ["pending", "needs-snapshot", "discarded"].includes(entry.state);
  const canDiscard = !outcome?.busy && ["pending", "needs-snapshot", "replaying"].includes(entry.state);
  const buttons = element("div", "actions", actionButton("Replay", entry, canReplay, replayOne), actionButton("Discard", entry, canDiscard, discardOne));
  return outcome ? [buttons, element("small", `outcome ${outcome.tone}`, outcome.text)] : [buttons];
}

function cellsOf(entry) {
  return [
    element("td", "", button("link name", entry.id, () => openDeadLetter(entry.id))),
    cell("Table", "", entry.table),
    cell("State", "", element("span", `state ${STATE_TONES[entry.state] ?? "quiet"}`, entry.state)),
    cell("Reason", "", entry.reason, element("small", "quiet", entry.error)),
    cell("When", "quiet", instant(entry.time)),
    element("td", "wide", ...actionsOf(entry)),
  ];
}

function note() {
  if (!unlocked()) {
    const open = status?.dead_letters_known ? `${count(sum(status.tables, countOpenDeadLetters))} open. ` : "";
    return `${open}Enter the admin token to see, replay and discard dead letters.`;
  }
  if (page === NO_PAGE) return "";
  if (page.total > 0) return `${counted(page.total, "dead letter")}, newest first. Page ${pageStarts.length}`;
  return Object.keys(chosenFilter()).length > 0 ? "No dead letter matches." : "There are no open dead letters.";
}

function show() {
  updateRows(byId("letters"), rows, (entry) => entry.id, cellsOf, byId("letters-title"));
  byId("letters-table").hidden = rows.length === 0;
  byId("letters-controls").hidden = !unlocked();
  showPager("letters", pageStarts.length > 1, page.next !== null);
  say("letters-note", note());
}

const fetchPage = (query) => requestWithToken(`v1/dlq?${new URLSearchParams(query)}`);

// Returns the page's entries, and in their old places those that were acted on and have left it.
async function withActedOn(entries) {
  const gone = rows.filter(({ id }) => outcomes.has(id) && !entries.some((entry) => entry.id === id));
  if (gone.length === 0) return entries;
  const latest = await fetchPage(gone.map(({ id }) => ["id", id]));
  const all = [...entries];
  for (const old of gone) {
    all.splice(rows.indexOf(old), 0, latest.entries.find(({ id }) => id === old.id) ?? old);
  }
  return all;
}

async function load() {
  const isLatest = startRequest();
  if (!unlocked()) return show();
  loads++;
  try {
    const fetched = await fetchPage({ ...chosenFilter(), order: "newest", limit: PAGE_SIZE, after: pageStarts.at(-1) });
    const entries = await withActedOn(fetched.entries);
    if (!isLatest()) return;
    if (entries.length === 0 && pageStarts.length > 1) return await goTo([""]);
    page = fetched;
    rows = entries;
    say("letters-problem", "");
    show();
  } catch (error) {
    if (isLatest()) say("letters-problem", `Could not list the dead letters: ${error.message}`);
  } finally {
    loads--;
  }
}

function goTo(starts) {
  pageStarts = starts;
  page = { ...page, next: null }; // or a second press of Next would count the same page twice
  outcomes.clear();
  return load();
}

// Offers the tables that have open dead letters, and keeps the one that is chosen.
function offerTables() {
  const select = byId("letters-table-filter");
  const chosen = select.value;
  const names = status.tables.filter((table) => countOpenDeadLetters(table) > 0 || table.name === chosen).map((table) => table.name);
  update(select, [new Option("All tables", ""), ...names.map((name) => new Option(name, name))]);
  if (select.value !== chosen) select.value = chosen;
}

// Called with each status. The counts would not show that one dead letter has closed as another arrived.
export function followDeadLetters(latest) {
  status = latest;
  offerTables();
  if (loads === 0) load();
}

async function actOn(entry, action, filter) {
  const outcome = { busy: true, tone: "", text: "Asking…" };
  outcomes.set(entry.id, outcome);
  show();
  // The button may have been at the very foot of the window.
  document.activeElement.closest("td")?.querySelector(".outcome")?.scrollIntoView({ block: "nearest" });
  await action(filter, (tone, ...parts) => {
    Object.assign(outcome, { tone, text: parts.at(-1) });
    show();
  });
  outcome.busy = false;
  say("letters-announcement", `${entry.id}: ${outcome.text}`);
  await load();
}

const replayOne = (entry) => actOn(entry, replay, { id: entry.id, state: entry.state });

async function discardOne(entry) {
  const agreed = await ask(`Discard ${entry.id}? Its event will not be applied to ${entry.table}.`, "Discard");
  if (agreed) await actOn(entry, discard, { id: entry.id });
}

function describe({ table, reason }) {
  return `${table ? `of table ${table}` : "of all tables"}${reason ? `, with the reason ${reason}` : ""}`;
}

async function replayAll() {
  // What is dead-lettered while the question is open was not counted, and is left alone.
  const filter = { ...chosenFilter(), state: "pending", until: status.now };
  const report = (tone, ...parts) => {
    byId("replays").className = tone;
    update(byId("replays"), [`Replay ${describe(filter)}: `, ...parts].map((part) => element("span", "", part)));
  };
  byId("replay-all").setAttribute("aria-disabled", true);
  try {
    const matched = await countReplayable(filter);
    const question = `Replay ${counted(matched, "pending dead letter")} ${describe(filter)}?`;
    if (matched === 0) {
      report("quiet", "Nothing is pending.");
    } else if (await ask(question, `Replay ${count(matched)}`)) {
      outcomes.clear();
      await replay(filter, report);
    }
  } catch (error) {
    report("bad", `Could not count them: ${error.message}`);
  }
  byId("replay-all").setAttribute("aria-disabled", false);
  await load();
}

export function startDeadLetterList() {
  FILTERS.forEach((name) => byId(`letters-${name}-filter`).addEventListener("change", () => goTo([""])));
  onPress("letters-previous", () => goTo(pageStarts.slice(0, -1)));
  onPress("letters-next", () => page.next === null || goTo([...pageStarts, page.next]));
  onPress("replay-all", () => status && replayAll());
  onTokenChange(() => {
    page = NO_PAGE;
    rows = [];
    ["replays", "letters-problem", "letters-announcement"].forEach((id) => say(id, ""));
    goTo([""]);
  });
  show();
}
