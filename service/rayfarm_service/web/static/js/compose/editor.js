// The scene's JSON, with each fault marked at its line.

import { ApiError } from "../api.js";
import { fill, h, redraw } from "../dom.js";

/** Indented, with each list of numbers on one line. */
export const pretty = (document) =>
  JSON.stringify(document, null, 2).replace(/\[\n[-+\d.e,\s]+\]/g, (list) =>
    list.replace(/\s/g, "").replaceAll(",", ", "),
  );

function extend(path, step) {
  if (typeof step === "number" || !/^[^.[\]"]+$/.test(step))
    return `${path}[${JSON.stringify(step)}]`;
  return path ? `${path}.${step}` : step;
}

/** The line of each path in valid JSON, spelt as the farm spells it; and the keys given twice. */
function survey(text) {
  const [lines, repeats, open] = [new Map(), [], []];
  let line = 0;
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],\n]|[^\s"{}[\],:]+/g)) {
    const inside = open.at(-1);
    if (token === "\n") line++;
    else if (token === "}" || token === "]") open.pop();
    else if (token === ",") inside.step = inside.keys ? null : inside.step + 1;
    else if (inside?.step === null) {
      inside.step = JSON.parse(token);
      if (inside.keys.has(inside.step)) repeats.push(extend(inside.path, inside.step));
      inside.keys.add(inside.step);
      lines.set(extend(inside.path, inside.step), line);
    } else if (token === "{" || token === "[") {
      const path = inside ? extend(inside.path, inside.step) : "";
      if (!inside?.keys) lines.set(path, line);
      open.push(token === "{" ? { path, step: null, keys: new Set() } : { path, step: 0 });
    }
  }
  return { lines, repeats };
}

export function editor(oninput) {
  const [gutter, marks, list] = [
    h("pre.gutter", { "aria-hidden": "true" }),
    h(".marks"),
    h(".faults", { role: "alert" }),
  ];
  const onscroll = () =>
    (gutter.style.translate = marks.style.translate = `0 ${-area.scrollTop}px`);
  const area = h("textarea", {
    "aria-label": "Scene JSON",
    spellcheck: "false",
    wrap: "off",
    autocapitalize: "off",
    onscroll,
    oninput,
  });
  area.addEventListener("input", number);
  let lines = new Map();

  function number() {
    const count = area.value.split("\n").length;
    redraw(gutter, count, () => Array.from({ length: count }, (_, line) => line + 1).join("\n"));
  }

  function lineOf(path) {
    for (let end = path.length; end > 0; end--) {
      if (/^$|[.[]/.test(path.charAt(end)) && lines.has(path.slice(0, end)))
        return lines.get(path.slice(0, end));
    }
    return null;
  }

  function goTo(line) {
    const all = area.value.split("\n");
    const start = all.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
    area.focus();
    area.setSelectionRange(start, start + all[line].length);
    area.scrollTop = (line - 5) * parseFloat(getComputedStyle(area).lineHeight);
  }

  return {
    nodes: [h(".editor", marks, gutter, area), list],
    write(text) {
      area.value = text;
      number();
    },
    /** Throws as the farm would. */
    read() {
      const refuse = (faults) => new ApiError(422, faults[0].message, faults);
      let document;
      try {
        document = JSON.parse(area.value);
      } catch ({ message }) {
        const line = /line (\d+)/.exec(message)?.[1];
        throw refuse([{ path: "", message: `Not valid JSON: ${message}`, line: line && line - 1 }]);
      }
      if (typeof document !== "object" || !document || Array.isArray(document))
        throw refuse([{ path: "", message: "A scene is a JSON object, in { and }." }]);
      const found = survey(area.value);
      lines = found.lines;
      if (found.repeats.length)
        throw refuse(found.repeats.map((path) => ({ path, message: "is given twice" })));
      return document;
    },
    show(faults) {
      const placed = faults.map((fault) => ({ ...fault, line: fault.line ?? lineOf(fault.path) }));
      area.ariaInvalid = String(faults.length > 0);
      fill(
        marks,
        placed.map(({ line }) => line !== null && h("i", { style: { "--row": line } })),
      );
      fill(
        list,
        placed.map(({ path, message, line, variant }) =>
          h(
            "button.fault",
            { type: "button", onclick: () => line !== null && goTo(line) },
            line !== null && h("span.muted", `Line ${line + 1}`),
            variant && h("strong", variant),
            path && h("code", path),
            h("span", message),
          ),
        ),
      );
    },
  };
}
