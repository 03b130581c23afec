// Requests, and the token. Paths are relative, so the page works under a proxy's prefix.

import { byId, say } from "./dom.js";

let token = "";
const watchers = [];

export const unlocked = () => token !== "";
export const onTokenChange = (watcher) => watchers.push(watcher);

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { timeout = 60_000, ...options } = {}) {
  let response, body;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(timeout) });
    body = await response.text();
  } catch {
    throw new Error("Tailrace is not answering");
  }
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw new Refusal(response.status, `Tailrace is not answering (HTTP ${response.status})`);
  }
  if (!response.ok) throw new Refusal(response.status, JSON.parse(body).error);
  return JSON.parse(body);
}

export async function requestWithToken(path, options = {}) {
  const sent = token;
  try {
    return await request(path, { ...options, headers: { ...options.headers, Authorization: `Bearer ${sent}` } });
  } catch (error) {
    if (sent === token && error.status === 401) setToken("", "The token is wrong. Enter the value of TAILRACE_ADMIN_TOKEN.");
    if (sent === token && error.status === 403) setToken("", "No token can unlock this instance: it was started without TAILRACE_ADMIN_TOKEN.");
    throw error;
  }
}

function setToken(value, problem = "") {
  if (/[^ -~]/.test(value)) {
    value = "";
    problem = "The token is wrong: it can have only printable ASCII characters.";
  }
  token = value;
  byId("unlock").hidden = unlocked();
  byId("lock").hidden = !unlocked();
  say("token-problem", problem);
  if (problem) byId("token").focus();
  watchers.forEach((watcher) => watcher());
}

function takeTokenFromAddress() {
  const given = location.hash.match(/^#token=(.*)$/)?.[1];
  if (given === undefined) return;
  history.replaceState(null, "", location.pathname + location.search);
  let decoded = given;
  try {
    decoded = decodeURIComponent(given);
  } catch {
    // A bare % is part of the token.
  }
  setToken(decoded);
}

// The token lives only in this module: it is not stored, and a reload forgets it.
export function startToken() {
  byId("unlock").addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = byId("token").value.trim();
    byId("token").value = "";
    setToken(typed);
    byId("lock").focus();
  });
  byId("lock").addEventListener("click", () => {
    setToken("");
    byId("token").focus();
  });
  addEventListener("hashchange", takeTokenFromAddress);
  takeTokenFromAddress();
}
