// The dialog of one table.

import { requestWithToken, onTokenChange, unlocked } from "./api.js";
import { byId, element, facts, onPress, say, requestTracker, update } from "./dom.js";
import { bytes, count, duration, instant } from "./format.js";
import { mergeFacts } from "./merges.js";
import { clearPauseOutcome, showPause } from "./pause.js";
import { LAG, latestRate, RATE, showFigure } from "./plot.js";
import { BUDGET_TOO_LOW, trendOf } from "./states.js";

const startRequest = requestTracker();
let name;

export const tableInDialog = () => (byId("table-dialog").open ? name : undefined);

export function openTable(chosen) {
  name = chosen;
  say("table-name", name);
  clearRows();
  clearPauseOutcome();
  byId("table-dialog").showModal();
}

const listCounts = (counts) =>
  Object.entries(counts ?? {}).filter(([, n]) => n > 0).map(([what, n]) => `${count(n)} ${what.replaceAll("_", " ")}`).join(", ");

export function showTable(status, past) {
  if (tableInDialog() === undefined) return;
  const table = status.tables.find((t) => t.name === name);
  const trace = past.tables.get(name);
  showFigure(byId("table-lag"), "Lag", LAG, past.times, trace, table?.group?.lag_seconds);
  showFigure(byId("table-rate"), "Events a second here", RATE, past.times, trace, latestRate(trace));
  showPause(table);
  say("table-failure", table?.failure ?? "");
  update(byId("table-facts"), facts(table ? factsOf(table, status.now) : [["State", "This instance no longer knows the table"]]));
}

function factsOf(table, now) {
  return [
    ["State", table.rebuilding ? `${table.state}, and being rebuilt` : table.state],
    ["Tier", table.tier > 0 && `${table.tier}, behind above ${duration(table.lag_limit_seconds)} of lag`],
    ["Trend", trendOf(table)],
    ["Topics", table.topics.join(", ")],
    ["Owner", table.partitions.length === 0 && "Not this instance. The owner's page has the table's errors and counts"],
    ["Budget", table.budget_too_low && BUDGET_TOO_LOW],
    ["Last error", table.last_error && `${instant(table.last_error_at)}: ${table.last_error}`],
    ["Last write here", table.last_write && instant(table.last_write)],
    ["Newest written event", table.group?.newest_written && instant(table.group.newest_written)],
    ...mergeFacts(table, now),
    ["Records behind here", table.partitions.map((p) => `${count(p.records_behind)} in ${p.topic}/${p.partition}`).join(", ")],
    ["Events", listCounts(table.events)],
    ["Reasons", listCounts(table.dead_lettered_by_reason)],
    ["Dead letters", listCounts({ pending: table.dead_letters_pending, "needing a snapshot": table.dead_letters_needing_snapshot })],
    ["Replayed here", listCounts(table.replays)],
    ["Values replaced", table.values_replaced > 0 && count(table.values_replaced)],
    ["Retries", table.retries > 0 && count(table.retries)],
    ["Schema changes", table.schema_changes > 0 && count(table.schema_changes)],
    ["Missing TOAST", table.rows_missing_toast > 0 && count(table.rows_missing_toast)],
    ["Billed", table.bytes_billed > 0 && bytes(table.bytes_billed)],
    ["Wait between writes", table.pause_seconds > 0 && duration(table.pause_seconds)],
  ];
}

function clearRows() {
  startRequest();
  byId("rows").replaceChildren();
  byId("rows-fetch").setAttribute("aria-disabled", !unlocked());
  say("rows-problem", "");
  say("rows-note", unlocked() ? "Each fetch is a query, which the warehouse may bill." : "Rows, pausing and resuming need the admin token.");
}

// Values arrive as text, so no number is rounded on the way.
function tableOf({ columns, rows }) {
  const value = (text) => element("td", "", text === null ? element("i", "quiet short", "NULL") : element("div", "", text));
  return element(
    "table",
    "",
    element("thead", "", element("tr", "", ...columns.map((column) => element("th", "", column)))),
    element("tbody", "", ...rows.map((row) => element("tr", "", ...row.map(value)))),
  );
}

async function fetchRows() {
  clearRows();
  const isLatest = startRequest();
  byId("rows-fetch").setAttribute("aria-disabled", true);
  say("rows-note", "Fetching…");
  try {
    const answer = await requestWithToken(`v1/tables/${encodeURIComponent(name)}/rows`);
    if (!isLatest()) return;
    clearRows();
    if (answer.rows.length > 0) byId("rows").append(tableOf(answer));
    say("rows-note", answer.rows.length > 0 ? `Newest first, as of ${instant(Date.now())}.` : "The table has no rows.");
  } catch (error) {
    if (!isLatest()) return;
    clearRows();
    say("rows-problem", `Could not fetch the rows: ${error.message}`);
  }
}

export function startTable() {
  onPress("rows-fetch", fetchRows);
  onTokenChange(clearRows);
}
