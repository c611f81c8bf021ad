// The files that the scene needs, present or missing, and the dropped ones that it does not use.

import { h, setChildren } from "../dom.js";
import { formatBytes, formatInteger } from "../format.js";
import { icon } from "../icons.js";
import { button } from "../widgets.js";
import { baseName, isHdrImage } from "./paths.js";

const MAX_ROWS = 200; // Of each kind.

const row = (state, iconName, name, note, action) =>
  h(
    "li",
    { "data-state": state },
    icon(iconName),
    h("span.file-name", name),
    h("span.muted", note),
    action,
  );

const missingRow = ({ name, referrer }) =>
  row("missing", "alert", name, `Missing, for ${referrer ? baseName(referrer) : "the scene"}`);

const presentRow = ({ name, entry }) =>
  row(
    "present",
    "check",
    entry?.path ?? name,
    entry ? formatBytes(entry.file.size) : "On the farm",
  );

function limited(items, makeRow) {
  const more = items.length - MAX_ROWS;
  return [
    items.slice(0, MAX_ROWS).map(makeRow),
    more > 0 && h("li.muted", `and ${formatInteger(more)} more`),
  ];
}

export function fileList(useAsEnvironment) {
  const list = h("ul");
  const node = h("section.card.file-list", { hidden: true, "aria-label": "Files" }, list);
  const unusedRow = (entry) =>
    row(
      "unused",
      "minus",
      entry.path,
      "Not used",
      isHdrImage(entry.path) && button("Use as environment", null, () => useAsEnvironment(entry)),
    );
  return {
    node,
    /** Takes the result of `findFiles`, or null to hide the list. */
    show(files) {
      node.hidden = !files || !(files.rows.length || files.unused.length);
      if (node.hidden) return;
      const { rows, unused, uploads, complete } = files;
      const isUnchecked = (entry) => !complete && uploads.includes(entry);
      setChildren(
        list,
        limited(
          rows.filter((each) => !each.asset),
          missingRow,
        ),
        limited(
          rows.filter((each) => each.asset),
          presentRow,
        ),
        limited(unused.filter(isUnchecked), ({ path }) =>
          row("unused", "upload", path, "Sent in case it is needed"),
        ),
        limited(
          unused.filter((entry) => !isUnchecked(entry)),
          unusedRow,
        ),
      );
    },
  };
}
