// Plots of /v1/history. A trace's values belong to the latest of the times.

import { element, update } from "./dom.js";
import { duration, rate } from "./format.js";

export const LAG = { field: "lag_seconds", className: "lag", format: duration };
export const RATE = { field: "events_per_second", className: "rate", format: rate };

const spanOf = (times) => Math.max(10_000, (times.at(-1) ?? 0) - (times[0] ?? 0));

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

function plot(kind, times, values) {
  const peak = Math.max(0, ...values);
  const xs = values.map((_, i) => (100 - (100 * (times.at(-1) - times.at(i - values.length))) / spanOf(times)).toFixed(1));
  // Less than one second, or one event, is not blown up to the full height.
  const line = values.map((value, i) => `${xs[i]},${(100 - (100 * value) / Math.max(peak, 1)).toFixed(1)}`).join(" ");
  return shape(
    "svg",
    { class: `plot ${kind.className}`, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `peak ${kind.format(peak)}` },
    shape("polygon", { points: `${xs[0] ?? 100},100 ${line} 100,100` }),
    shape("polyline", { points: line }),
  );
}

export function spark(kind, times, trace, now = trace?.[kind.field].at(-1)) {
  return element("div", "spark", plot(kind, times, trace?.[kind.field] ?? []), kind.format(now ?? 0));
}

export function showFigure(figure, title, kind, times, trace, now = trace?.[kind.field].at(-1)) {
  const values = trace?.[kind.field] ?? [];
  const axis = [`${duration(Math.round(spanOf(times) / 1000))} ago`, `peak ${kind.format(Math.max(0, ...values))}`, "now"];
  update(figure, [
    element("figcaption", "", title, element("strong", "", kind.format(now ?? 0))),
    plot(kind, times, values),
    element("div", "axis", ...axis.map((text) => element("span", "", text))),
  ]);
}
