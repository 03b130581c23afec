// The verdict on top of the page and in the tab's title.

import { byId, say } from "./dom.js";
import { count, counted, duration, sum } from "./format.js";
import { isMergeOverdue } from "./merges.js";
import { countOpenDeadLetters, TROUBLE } from "./states.js";

const NAMES_SHOWN = 3;
const SILENT_HEARTBEAT = 120;
const MARKS = { bad: "✖", warn: "▲", good: "✔" };

export const isSilent = (heartbeat) => heartbeat.age_seconds > SILENT_HEARTBEAT;

function listNames(names) {
  const rest = names.length > NAMES_SHOWN ? ` and ${count(names.length - NAMES_SHOWN)} more` : "";
  return names.slice(0, NAMES_SHOWN).join(", ") + rest;
}

function nameWithLag(table) {
  return table.group?.lag_seconds > 0 ? `${table.name} (${duration(table.group.lag_seconds)})` : table.name;
}

// A finding has a tone, a headline and a detail. These return none if all is well.
function aboutTables(tone, what, tables) {
  if (tables.length === 0) return [];
  const worstFirst = tables.toSorted((a, b) => (b.group?.lag_seconds ?? 0) - (a.group?.lag_seconds ?? 0));
  return [{ tone, headline: `${counted(tables.length, "table")} ${what}`, detail: listNames(worstFirst.map(nameWithLag)) }];
}

function aboutInstance(status) {
  if (status.kafka_problem) {
    const [headline, ...cause] = status.kafka_problem.split(": ");
    return [{ tone: "bad", headline, detail: `lag is unknown (${cause.join(": ")})` }];
  }
  if (!status.ready) return [{ tone: "warn", headline: "This instance is not ready", detail: status.not_ready }];
  if (!status.group_known) return [{ tone: "warn", headline: "Lag is unknown", detail: "Kafka has not answered yet" }];
  return [];
}

function aboutHeartbeats(status) {
  const silent = status.heartbeats.filter(isSilent).map((heartbeat) => heartbeat.topic);
  return silent.length > 0 ? [{ tone: "warn", headline: `${counted(silent.length, "connector")} silent`, detail: listNames(silent) }] : [];
}

function aboutDeadLetters(status) {
  const tables = status.tables.filter((table) => countOpenDeadLetters(table) > 0);
  const headline = counted(sum(tables, countOpenDeadLetters), "dead letter");
  return tables.length > 0 ? [{ tone: "warn", headline, detail: listNames(tables.map((table) => table.name)) }] : [];
}

// The worst come first.
function findingsOf(status) {
  const { tables } = status;
  // That no table's lag is known is said once.
  const states = [...TROUBLE].filter(([state]) => state !== "unknown" || status.group_known);
  const findings = [
    ...aboutInstance(status),
    ...states.flatMap(([state, tone]) => aboutTables(tone, state, tables.filter((table) => table.state === state))),
    ...aboutTables("bad", "overdue for a merge", tables.filter(isMergeOverdue)),
    ...aboutTables("warn", "over budget", tables.filter((table) => table.budget_too_low)),
    ...aboutTables("warn", "being rebuilt", tables.filter((table) => table.rebuilding)),
    ...aboutTables("warn", "with rows to prune", tables.filter((table) => table.rows_to_prune > 0)),
    ...aboutHeartbeats(status),
    ...aboutDeadLetters(status),
  ];
  return findings.sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
}

function show(tone, headline, detail) {
  byId("verdict").className = tone;
  say("verdict-headline", `${MARKS[tone]} ${headline}`);
  say("verdict-detail", detail);
  document.title = `${MARKS[tone]} ${headline} · Tailrace`;
}

export function showVerdict(status) {
  const findings = findingsOf(status);
  if (findings.length === 0) {
    show("good", status.tables.length > 0 ? "Every table keeps up" : "No tables yet", "");
    return;
  }
  const lines = findings.map(({ headline, detail }) => (findings.length > 1 ? `${headline}: ${detail}` : detail));
  const headlines = findings.filter(({ tone }) => tone === findings[0].tone).map(({ headline }) => headline);
  show(findings[0].tone, headlines.join(", "), lines.join("\n"));
}

export const showNoVerdict = () => show("bad", "No answer", "");
