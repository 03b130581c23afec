export const count = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const rate = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

export function duration(seconds) {
  if (seconds < 10) return `${rate(seconds)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// Both times are the server's, so the browser's clock does not matter.
export const since = (time, now) => duration(Math.max(0, Math.round((Date.parse(now) - Date.parse(time)) / 1000)));

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${rate(n / 1024 ** power)} ${units[power]}`;
}

export const instant = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
