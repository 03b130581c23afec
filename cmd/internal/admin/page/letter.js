// The dialog of one dead letter.

import { guarded, onTokenChange } from "./api.js";
import { byId, element, facts, say, turns } from "./dom.js";
import { instant } from "./format.js";

const startTurn = turns();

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

function partsOf(letter) {
  const summary = element("dl", "", ...facts([
    ["Table", letter.table],
    ["State", letter.state],
    ["Reason", letter.reason],
    ["Error", letter.error],
    ["When", instant(letter.time)],
    ["No payload", letter.withheld],
  ]));
  if (letter.withheld) return [summary];
  const event = readable(letter.value);
  const headers = letter.headers.map((h) => `${h.name}: ${textOf(h.value, h.value_base64)}`).join("\n");
  return [
    summary,
    part("Key", textOf(letter.key, letter.key_base64), true),
    event && part("Event", event, true),
    part("Value, as it was sent", textOf(letter.value, letter.value_base64), !event),
    headers && part("Headers", headers, true),
  ].filter(Boolean);
}

export async function openLetter(id) {
  const current = startTurn();
  say("letter-id", id);
  byId("letter").replaceChildren(element("p", "quiet", "Fetching…"));
  byId("letter-dialog").showModal();
  let parts;
  try {
    parts = partsOf(await guarded(`v1/dlq/${encodeURIComponent(id)}`));
  } catch (error) {
    parts = [element("p", "problem", `Could not fetch the dead letter: ${error.message}`)];
  }
  if (current()) byId("letter").replaceChildren(...parts);
}

export function startLetter() {
  onTokenChange(() => {
    startTurn();
    byId("letter").replaceChildren();
    byId("letter-dialog").close();
  });
}
