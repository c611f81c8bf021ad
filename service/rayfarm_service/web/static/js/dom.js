// DOM helpers. Strings become text nodes, and are never parsed as HTML.

const SVG = "http://www.w3.org/2000/svg";

const nonEmpty = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style")
      Object.entries(value).forEach((rule) => node.style.setProperty(...rule));
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nonEmpty(rest));
  return node;
}

/** h("a.button", {href}, "text", child). Attributes are optional; empty children are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

export function setChildren(node, ...children) {
  node.replaceChildren(...nonEmpty(children));
  return node;
}

const renderedState = new WeakMap();

/** Re-renders `node` only if `state` has changed, so that polling keeps focus and selection. */
export function renderIfChanged(node, state, draw) {
  const key = JSON.stringify(state);
  if (renderedState.get(node) === key) return;
  renderedState.set(node, key);
  const focusable = () => [...node.querySelectorAll("a, button")];
  const focused = focusable().indexOf(document.activeElement);
  setChildren(node, draw());
  focusable()[focused]?.focus();
}

/** Returns a function that syncs `parent`'s rows with a list. `createRow` gives {node, update}. */
export function keyedList(parent, keyOf, createRow) {
  let rows = new Map();
  return (items) => {
    const next = new Map(
      items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? createRow(item)]),
    );
    for (const [key, row] of rows) if (!next.has(key)) row.node.remove();
    items.forEach((item, index) => {
      const row = next.get(keyOf(item));
      row.update(item);
      if (parent.children[index] !== row.node)
        parent.insertBefore(row.node, parent.children[index] ?? null);
    });
    rows = next;
  };
}

export function debounce(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
