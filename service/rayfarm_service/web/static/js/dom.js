// Every element is made here, and a string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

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
  node.append(...shown(rest));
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

export function fill(node, ...children) {
  node.replaceChildren(...shown(children));
  return node;
}

const drawnFrom = new WeakMap();

/** Fill only if `state` has changed, so that a poll disturbs neither focus nor selection. */
export function redraw(node, state, draw) {
  const key = JSON.stringify(state);
  if (drawnFrom.get(node) === key) return;
  drawnFrom.set(node, key);
  const focusable = () => [...node.querySelectorAll("a, button")];
  const focused = focusable().indexOf(document.activeElement);
  fill(node, draw());
  focusable()[focused]?.focus();
}

/** A function that keeps one row in `parent` for each item. `make` gives {node, update}. */
export function keyedRows(parent, keyOf, make) {
  let rows = new Map();
  return (items) => {
    const next = new Map(items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? make(item)]));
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

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
