// The JSON editor, which marks each validation issue at its line.

import { ApiError } from "../api.js";
import { setChildren, h, renderIfChanged } from "../dom.js";

/** Formats JSON indented, with each list of numbers on one line. */
export const formatJson = (document) =>
  JSON.stringify(document, null, 2).replace(/\[\n[-+\d.e,\s]+\]/g, (list) =>
    list.replace(/\s/g, "").replaceAll(",", ", "),
  );

function joinPath(path, step) {
  if (typeof step === "number" || !/^[^.[\]"]+$/.test(step))
    return `${path}[${JSON.stringify(step)}]`;
  return path ? `${path}.${step}` : step;
}

/** Maps each JSON path, in the API's notation, to its line, and lists duplicate keys. */
function indexLines(text) {
  const [lines, duplicates, open] = [new Map(), [], []];
  let line = 0;
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],\n]|[^\s"{}[\],:]+/g)) {
    const inside = open.at(-1);
    if (token === "\n") line++;
    else if (token === "}" || token === "]") open.pop();
    else if (token === ",") inside.step = inside.keys ? null : inside.step + 1;
    else if (inside?.step === null) {
      inside.step = JSON.parse(token);
      if (inside.keys.has(inside.step)) duplicates.push(joinPath(inside.path, inside.step));
      inside.keys.add(inside.step);
      lines.set(joinPath(inside.path, inside.step), line);
    } else if (token === "{" || token === "[") {
      const path = inside ? joinPath(inside.path, inside.step) : "";
      if (!inside?.keys) lines.set(path, line);
      open.push(token === "{" ? { path, step: null, keys: new Set() } : { path, step: 0 });
    }
  }
  return { lines, duplicates };
}

export function editor(oninput) {
  const [gutter, errorLines, list] = [
    h("pre.gutter", { "aria-hidden": "true" }),
    h(".error-lines"),
    h(".issues", { role: "alert" }),
  ];
  const onscroll = () =>
    (gutter.style.translate = errorLines.style.translate = `0 ${-area.scrollTop}px`);
  const area = h("textarea", {
    "aria-label": "Scene JSON",
    spellcheck: "false",
    wrap: "off",
    autocapitalize: "off",
    onscroll,
    oninput,
  });
  area.addEventListener("input", renderLineNumbers);
  let lines = new Map();

  function renderLineNumbers() {
    const count = area.value.split("\n").length;
    renderIfChanged(gutter, count, () =>
      Array.from({ length: count }, (_, line) => line + 1).join("\n"),
    );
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
    nodes: [h(".editor", errorLines, gutter, area), list],
    write(text) {
      area.value = text;
      renderLineNumbers();
    },
    /** Parses the text. Throws an ApiError with `issues`, like the farm's 422. */
    read() {
      const validationError = (issues) => new ApiError(422, issues[0].message, issues);
      let document;
      try {
        document = JSON.parse(area.value);
      } catch ({ message }) {
        const line = /line (\d+)/.exec(message)?.[1];
        throw validationError([
          { path: "", message: `Not valid JSON: ${message}`, line: line && line - 1 },
        ]);
      }
      if (typeof document !== "object" || !document || Array.isArray(document))
        throw validationError([{ path: "", message: "A scene is a JSON object, in { and }." }]);
      const found = indexLines(area.value);
      lines = found.lines;
      if (found.duplicates.length)
        throw validationError(
          found.duplicates.map((path) => ({ path, message: "is given twice" })),
        );
      return document;
    },
    show(issues) {
      const located = issues.map((issue) => ({ ...issue, line: issue.line ?? lineOf(issue.path) }));
      area.ariaInvalid = String(issues.length > 0);
      setChildren(
        errorLines,
        located.map(({ line }) => line !== null && h("i", { style: { "--row": line } })),
      );
      setChildren(
        list,
        located.map(({ path, message, line, variant }) =>
          h(
            "button.issue",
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
