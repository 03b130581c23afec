// The list of tables, a page at a time.

import { button, byId, cell, element, onPress, say, showPager, updateRows } from "./dom.js";
import { count, since, sum } from "./format.js";
import { isMergeOverdue, mergeNote } from "./merges.js";
import { LAG, latestRate, RATE, spark } from "./plot.js";
import { countOpenDeadLetters, isLate, severityOf, stateNotes, toneOf, trendOf } from "./states.js";
import { openTable } from "./table.js";

const PAGE_SIZE = 25;

// Higher comes first. The server's order, by name, breaks ties.
const RANKS = {
  trouble: (t) => 16 * severityOf(t) + 8 * t.budget_too_low + 4 * isMergeOverdue(t) + 2 * t.rebuilding + (countOpenDeadLetters(t) > 0),
  lag: (t) => t.group?.lag_seconds ?? t.lag_seconds,
  events: (t) => sum(Object.values(t.events), (n) => n),
  name: () => 0,
};

let page = 0;

// Returns the tables that the filter, the order and the page select.
export function selectTables(status) {
  const filter = byId("filter").value.trim().toLowerCase();
  const rank = RANKS[byId("order").value];
  const matching = status.tables.filter((t) => t.name.toLowerCase().includes(filter)).sort((a, b) => rank(b) - rank(a));
  page = Math.max(0, Math.min(page, Math.ceil(matching.length / PAGE_SIZE) - 1));
  return { first: page * PAGE_SIZE, total: matching.length, tables: matching.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE) };
}

// An instance knows only its own writes since it started. The group's commits tell the newest written event.
function lastWrite(table, now) {
  const newestEvent = table.group?.newest_written;
  const isOwnLatest = table.last_write && !(Date.parse(newestEvent) > Date.parse(table.last_write));
  if (isOwnLatest) return `${since(table.last_write, now)} ago`;
  if (newestEvent) return `an event of ${since(newestEvent, now)} ago`;
  return table.group ? "none yet" : "unknown";
}

function cellsOf(table, status, past, onOpen) {
  const trace = past.tables.get(table.name);
  const trend = trendOf(table) && element("small", table.group.trend === "catching-up" ? "trend good" : "trend", trendOf(table));
  const deadLetters = countOpenDeadLetters(table);
  return [
    element("td", "", button("link name", table.name, onOpen)),
    cell("State", "", element("span", `state ${toneOf(table)}`, table.state), ...stateNotes(table)),
    cell("Lag", isLate(table) ? "bad" : "", spark(LAG, past.times, trace, table.group?.lag_seconds), trend, mergeNote(table, status.now)),
    cell("Events a second here", "", table.partitions.length > 0 ? spark(RATE, past.times, trace, latestRate(trace)) : "–"),
    cell("Records behind", "number", table.group ? count(table.group.records_behind) : "unknown"),
    cell("Dead letters", deadLetters > 0 ? "number warn" : "number", status.dead_letters_known ? count(deadLetters) : "unknown"),
    cell("Last write", "short quiet", lastWrite(table, status.now)),
  ];
}

export function showTables(status, past, redraw) {
  const { first, total, tables } = selectTables(status);
  const open = (table) => {
    openTable(table.name);
    redraw();
  };
  updateRows(byId("tables"), tables, (table) => table.name, (table) => cellsOf(table, status, past, () => open(table)), byId("tables-title"));
  const none = status.tables.length > 0 ? "No table matches." : "No tables yet. They appear once their topics exist.";
  say("tables-count", total > 0 ? `${count(first + 1)}–${count(first + tables.length)} of ${count(total)}` : none);
  showPager("tables", first > 0, first + tables.length < total);
}

export function startTables(onSelection) {
  const goTo = (wanted) => {
    page = wanted;
    onSelection();
  };
  byId("filter").addEventListener("input", () => goTo(0));
  byId("order").addEventListener("change", () => goTo(0));
  onPress("tables-previous", () => goTo(page - 1));
  onPress("tables-next", () => goTo(page + 1));
}
