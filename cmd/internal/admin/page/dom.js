// Building and updating the document. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function button(className, label, onClick) {
  const node = element("button", className, label);
  node.addEventListener("click", onClick);
  return node;
}

// A narrow screen has no header row, and shows the label above the cell.
export function cell(label, className, ...children) {
  const node = element("td", className, ...children);
  node.dataset.label = label;
  return node;
}

// Leaves unchanged text alone, or a screen reader would announce it again.
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// The keyboard's focus moves to the button that takes the place of the focused one.
function replace(old, child) {
  const focused = [...old.querySelectorAll("button")].indexOf(document.activeElement);
  old.replaceWith(child);
  child.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

// Leaves unchanged children alone, so that focus and selected text survive a refresh.
export function update(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) replace(old, child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

// Keeps each item in its own row as the order changes. If the focused row goes, fallback gets the focus.
export function updateRows(body, items, keyOf, cellsOf, fallback) {
  const known = new Map([...body.rows].map((row) => [row.dataset.key, row]));
  const rows = items.map((item) => {
    const row = known.get(keyOf(item)) ?? element("tr");
    row.dataset.key = keyOf(item);
    update(row, cellsOf(item));
    return row;
  });
  const focused = document.activeElement;
  // Taking all rows out, even for a moment, would scroll the page.
  [...body.rows].filter((row) => !rows.includes(row)).forEach((row) => row.remove());
  rows.forEach((row, i) => {
    if (row !== body.rows[i]) body.insertBefore(row, body.rows[i] ?? null);
  });
  if (document.activeElement !== focused) (focused.isConnected ? focused : fallback).focus({ preventScroll: true });
}

export function facts(pairs) {
  return pairs.filter(([, value]) => value).flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
}

// The buttons are not disabled, since that would take the keyboard's focus from them.
export function showPager(name, hasPrevious, hasNext) {
  for (const [id, usable] of [[`${name}-previous`, hasPrevious], [`${name}-next`, hasNext]]) {
    byId(id).hidden = !hasPrevious && !hasNext;
    byId(id).setAttribute("aria-disabled", !usable);
  }
}

export function onPress(id, action) {
  byId(id).addEventListener("click", () => byId(id).getAttribute("aria-disabled") === "true" || action());
}

// Keeps a slow answer from replacing a newer one. Call the returned function when a request starts.
// It gives a function that tells whether that request is still the latest.
export function requestTracker() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}
