// The dialog of one dead letter.

import { requestWithToken, onTokenChange } from "./api.js";
import { byId, element, facts, say, requestTracker } from "./dom.js";
import { instant } from "./format.js";

const startRequest = requestTracker();

const textOf = (text, base64) => text ?? (base64 ? `Not UTF-8. In base64: ${base64}` : "null");

function part(title, text, open) {
  const content = Object.assign(element("pre", "", text), { tabIndex: 0 });
  return Object.assign(element("details", "", element("summary", "", title), content), { open });
}

// Returns JSON indented and without its schema, or nothing if that cannot be done with every digit kept.
function readable(text) {
  if (text === null || !JSON.rawJSON) return undefined;
  try {
    const parsed = JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));
    return JSON.stringify(parsed?.schema && parsed.payload ? parsed.payload : parsed, null, 2);
  } catch {
    return undefined;
  }
}

function partsOf(entry) {
  const summary = element("dl", "", ...facts([
    ["Table", entry.table],
    ["State", entry.state],
    ["Reason", entry.reason],
    ["Error", entry.error],
    ["When", instant(entry.time)],
    ["No payload", entry.withheld],
  ]));
  if (entry.withheld) return [summary];
  const event = readable(entry.value);
  const headers = entry.headers.map((h) => `${h.name}: ${textOf(h.value, h.value_base64)}`).join("\n");
  return [
    summary,
    part("Key", textOf(entry.key, entry.key_base64), true),
    event && part("Event", event, true),
    part("Value, as it was sent", textOf(entry.value, entry.value_base64), !event),
    headers && part("Headers", headers, true),
  ].filter(Boolean);
}

export async function openDeadLetter(id) {
  const isLatest = startRequest();
  say("letter-id", id);
  byId("letter").replaceChildren(element("p", "quiet", "Fetching…"));
  byId("letter-dialog").showModal();
  let parts;
  try {
    parts = partsOf(await requestWithToken(`v1/dlq/${encodeURIComponent(id)}`));
  } catch (error) {
    parts = [element("p", "problem", `Could not fetch the dead letter: ${error.message}`)];
  }
  if (isLatest()) byId("letter").replaceChildren(...parts);
}

export function startDeadLetterDialog() {
  onTokenChange(() => {
    startRequest();
    byId("letter").replaceChildren();
    byId("letter-dialog").close();
  });
}
