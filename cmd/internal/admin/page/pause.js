// Pausing and resuming the table in the dialog.

import { requestWithToken, unlocked } from "./api.js";
import { byId, onPress, say } from "./dom.js";

let shown;
let busy = false;

const actionFor = (table) => (table.paused || table.failure ? "resume" : "pause");

export function showPause(table) {
  shown = table;
  byId("table-pause").hidden = table === undefined;
  if (table === undefined) return;
  say("table-pause", actionFor(table) === "resume" ? "Resume" : "Pause");
  byId("table-pause").setAttribute("aria-disabled", busy || !unlocked());
  byId("table-pause").title = unlocked() ? "For the whole group" : "Needs the admin token";
}

export function clearPauseOutcome() {
  say("pause-note", "");
  say("pause-problem", "");
}

async function send(onChange) {
  const { name } = shown;
  const action = actionFor(shown);
  const report = (id, text) => shown?.name === name && say(id, text);
  clearPauseOutcome();
  busy = true;
  showPause(shown);
  try {
    const answer = await requestWithToken(`v1/tables/${encodeURIComponent(name)}/${action}`, { method: "POST" });
    report("pause-note", answer.message);
  } catch (error) {
    report("pause-problem", `Could not ${action} the table: ${error.message}`);
  }
  await onChange();
  busy = false;
  showPause(shown);
}

export function startPause(onChange) {
  onPress("table-pause", () => send(onChange));
}
