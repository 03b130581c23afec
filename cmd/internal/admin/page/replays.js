// Replaying and discarding dead letters. Each function tells report how it goes: a tone and what to show.

import { Refusal, requestWithToken, unlocked } from "./api.js";
import { element } from "./dom.js";
import { count } from "./format.js";

const POLL_EVERY = 500;

function post(action, body) {
  const headers = { "Content-Type": "application/json", Prefer: "wait=0" };
  return requestWithToken(`v1/dlq/${action}`, { method: "POST", headers, body: JSON.stringify(body) });
}

function outcomeOf(job) {
  if (job.matched === 0) return "Nothing was pending.";
  const snapshots = job.need_snapshot > 0 ? ` Of the stale, ${count(job.need_snapshot)} need a snapshot.` : "";
  return `${count(job.applied)} applied, ${count(job.stale)} stale, ${count(job.failed)} failed again.${snapshots}`;
}

function reportFailure(error, report) {
  const isRefused = error instanceof Refusal && error.status < 500;
  report("bad", `${isRefused ? "Refused" : "The outcome is unknown"}: ${error.message}`);
}

// A replay goes on in Kafka without this instance, so polling outlasts an outage.
async function awaitJob(job, report) {
  let trouble = "";
  while (!job.done) {
    const finished = job.applied + job.stale + job.failed;
    const progress = Object.assign(element("progress"), { max: job.matched, value: finished });
    report("", progress, `${count(finished)} of ${count(job.matched)} done${trouble}`);
    await new Promise((resolve) => setTimeout(resolve, POLL_EVERY));
    if (!unlocked()) throw new Error("the token was forgotten");
    try {
      job = await requestWithToken(`v1/dlq/replays/${encodeURIComponent(job.id)}`);
      trouble = "";
    } catch (error) {
      if (error instanceof Refusal && error.status < 500) throw new Error(error.message);
      trouble = `; ${error.message}`;
    }
  }
  return job;
}

export async function countReplayable(filter) {
  return (await post("replay", { ...filter, dry_run: true })).matched;
}

export async function replay(filter, report) {
  report("", "Starting…");
  try {
    const job = await awaitJob(await post("replay", filter), report);
    report(job.failed + job.need_snapshot > 0 ? "warn" : "good", outcomeOf(job));
  } catch (error) {
    reportFailure(error, report);
  }
}

export async function discard(filter, report) {
  report("", "Discarding…");
  try {
    const { discarded } = await post("discard", filter);
    report("good", discarded > 0 ? "Discarded." : "It was closed already.");
  } catch (error) {
    reportFailure(error, report);
  }
}
