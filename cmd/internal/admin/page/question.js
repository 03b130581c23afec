// A question that must be answered before something is done.

import { byId, say } from "./dom.js";

// Resolves to whether the user agreed. The browser then gives the focus back.
export function ask(question, yes) {
  const dialog = byId("question-dialog");
  say("question", question);
  say("question-yes", yes);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

export function startQuestion() {
  byId("question-yes").addEventListener("click", () => byId("question-dialog").close("yes"));
}
