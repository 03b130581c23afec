// Plots of /v1/history. A trace's values belong to the latest of the times, and are null where unknown.

import { element, update } from "./dom.js";
import { duration, rate } from "./format.js";

export const LAG = { field: "group_lag_seconds", className: "lag", format: duration };
export const RATE = { field: "events_per_second", className: "rate", format: rate };

const label = (kind, value) => (value === undefined ? "unknown" : kind.format(value));
const spanOf = (times) => Math.max(10_000, (times.at(-1) ?? 0) - (times[0] ?? 0));

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

// Returns the stretches of known values, as points in a square of 100.
function stretchesOf(times, values, peak) {
  const stretches = [[]];
  values.forEach((value, i) => {
    const x = 100 - (100 * (times.at(-1) - times.at(i - values.length))) / spanOf(times);
    // Less than one second, or one event, is not blown up to the full height.
    const y = 100 - (100 * value) / Math.max(peak, 1);
    if (value === null) stretches.push([]);
    else stretches.at(-1).push([x.toFixed(1), y.toFixed(1)]);
  });
  return stretches.filter((points) => points.length > 0);
}

function plot(kind, times, values) {
  const peak = Math.max(0, ...values);
  const shapes = stretchesOf(times, values, peak).flatMap((points) => [
    shape("polygon", { points: [[points[0][0], 100], ...points, [points.at(-1)[0], 100]].join(" ") }),
    shape("polyline", { points: points.join(" ") }),
  ]);
  const attributes = { class: `plot ${kind.className}`, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" };
  return shape("svg", { ...attributes, "aria-label": `peak ${kind.format(peak)}` }, ...shapes);
}

export const latestRate = (trace) => trace?.events_per_second.at(-1) ?? 0;

export function spark(kind, times, trace, now) {
  return element("div", "spark", plot(kind, times, trace?.[kind.field] ?? []), label(kind, now));
}

export function showFigure(figure, title, kind, times, trace, now) {
  const values = trace?.[kind.field] ?? [];
  const axis = [`${duration(Math.round(spanOf(times) / 1000))} ago`, `peak ${kind.format(Math.max(0, ...values))}`, "now"];
  update(figure, [
    element("figcaption", "", title, element("strong", "", label(kind, now))),
    plot(kind, times, values),
    element("div", "axis", ...axis.map((text) => element("span", "", text))),
  ]);
}
