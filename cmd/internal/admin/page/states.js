// How the states that the server decides are shown.

import { element } from "./dom.js";
import { count, counted, duration } from "./format.js";

// The states that need attention, the worst first.
export const TROUBLE = new Map([
  ["failed", "bad"],
  ["stalled", "bad"],
  ["retrying", "bad"],
  ["behind", "bad"],
  ["unknown", "warn"],
  ["paused", "warn"],
]);

const TONES = new Map([...TROUBLE, ["flowing", "good"], ["throttled", "warn"]]);

export const BUDGET_TOO_LOW =
  "The budget is too low for this table's changes, so its backlog keeps growing. Set TAILRACE_WRITE_MODE=stream, or raise TAILRACE_BIGQUERY_DAILY_BYTES.";

export const toneOf = (table) => TONES.get(table.state) ?? "quiet";
export const isLate = (table) => table.group?.lag_seconds > table.lag_limit_seconds;
export const countOpenDeadLetters = (table) => table.dead_letters_pending + table.dead_letters_needing_snapshot;

// Higher is worse, and 0 is no trouble.
export function severityOf(table) {
  const place = [...TROUBLE.keys()].indexOf(table.state);
  return place < 0 ? 0 : TROUBLE.size - place;
}

// Where a late table's lag is going. Any other's backlog comes and goes with each write.
export function trendOf(table) {
  if (!isLate(table)) return "";
  switch (table.group.trend) {
    case "catching-up":
      return `↘ catching up, about ${duration(Math.ceil(table.group.catch_up_seconds))} to go`;
    case "steady":
      return "→ not catching up";
    case "falling-behind":
      return "↗ falling behind";
    default:
      return "";
  }
}

// The lines below a table's state. An error is among them only while it lasts.
export function stateNotes(table) {
  const notes = [
    ["bad", table.failure],
    ["bad", table.state === "retrying" && table.last_error],
    ["bad", table.state === "stalled" && `${count(table.group.records_behind)} waiting, and no progress for ${duration(table.group.stuck_seconds)}`],
    ["warn", table.rebuilding && "Being rebuilt, so it may lack rows"],
    ["warn", table.rows_to_prune > 0 && `The latest snapshot lacks ${counted(table.rows_to_prune, "row")}. See tailrace table prune --dry-run`],
    ["bad", table.budget_too_low && BUDGET_TOO_LOW],
    ["quiet", table.state === "behind" && table.pause_seconds > 0 && `Waits ${duration(table.pause_seconds)} between writes, for a quota or the budget`],
  ];
  return notes.filter(([, text]) => text).map(([tone, text]) => element("small", tone, text));
}
