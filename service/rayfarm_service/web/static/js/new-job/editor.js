// The JSON editor, which marks each validation issue at its line.

import { h, renderIfChanged, setChildren } from "../dom.js";
import { joinPath, parseJson } from "./json.js";

const isWithin = (path, parent) =>
  path.startsWith(parent) && /^$|[.[]/.test(path.charAt(parent.length));
const lastStep = (path) => /[^.]*$/.exec(path)[0];

/** The farm gives a variant's issue the path in its scene. Find the override that caused it. */
function pathInBatch({ path, variant }, document) {
  const index = document.variants.findIndex?.((each) => each?.name === variant) ?? -1;
  if (index < 0 || path.startsWith("variants[")) return path;
  const keys = Object.keys(document.variants[index].set ?? {});
  const key =
    keys.find((each) => isWithin(path, each)) ??
    keys.find((each) => isWithin(each, path)) ??
    keys.find((each) => lastStep(each) === lastStep(path));
  if (key === undefined) return `variants[${index}]`;
  return (
    joinPath(`variants[${index}].set`, key) + (isWithin(path, key) ? path.slice(key.length) : "")
  );
}

export function editor(oninput) {
  const gutter = h("pre.gutter", { "aria-hidden": "true" });
  const [errorLines, list] = [h(".error-lines"), h(".issues", { role: "alert" })];
  const onscroll = () =>
    (gutter.style.translate = errorLines.style.translate = `0 ${-area.scrollTop}px`);
  const area = h("textarea", {
    "aria-label": "Scene JSON",
    spellcheck: "false",
    wrap: "off",
    autocapitalize: "off",
    onscroll,
    oninput() {
      renderLineNumbers();
      oninput(area.value);
    },
  });
  let parsed = { document: {}, lines: new Map() };

  function renderLineNumbers() {
    const count = area.value.split("\n").length;
    renderIfChanged(gutter, count, () =>
      Array.from({ length: count }, (_, line) => line + 1).join("\n"),
    );
  }

  /** Returns the line of the issue's path, or of the longest start of it that the text has. */
  function lineOf(issue) {
    const path = issue.variant ? pathInBatch(issue, parsed.document) : issue.path;
    for (let end = path.length; end > 0; end--) {
      const start = path.slice(0, end);
      if (isWithin(path, start) && parsed.lines.has(start)) return parsed.lines.get(start);
    }
    return null;
  }

  function goTo(line) {
    const all = area.value.split("\n");
    const start = all.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
    area.focus();
    area.setSelectionRange(start, start + (all[line]?.length ?? 0));
    area.scrollTop = (line - 5) * parseFloat(getComputedStyle(area).lineHeight);
  }

  const issueRow = ({ path, message, line, variant }) =>
    h(
      "button.issue",
      { type: "button", onclick: () => line !== null && goTo(line) },
      line !== null && h("span.muted", `Line ${line + 1}`),
      variant && h("strong", variant),
      path && h("code", path),
      h("span", message),
    );

  return {
    node: h(".editor", errorLines, gutter, area),
    issues: list,
    write(text) {
      area.value = text;
      renderLineNumbers();
    },
    /** Parses the text. Throws an ApiError with `issues`, like the farm's 422. */
    read() {
      parsed = parseJson(area.value);
      return parsed.document;
    },
    show(issues, warnings = []) {
      const located = issues.map((issue) => ({ ...issue, line: issue.line ?? lineOf(issue) }));
      area.ariaInvalid = String(issues.length > 0);
      setChildren(
        errorLines,
        located.map(({ line }) => line !== null && h("i", { style: { "--row": line } })),
      );
      setChildren(
        list,
        located.map(issueRow),
        warnings.map((text) => h(".scene-warning", text)),
      );
    },
  };
}
