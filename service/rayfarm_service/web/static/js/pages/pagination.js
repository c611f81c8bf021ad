import { h } from "../dom.js";
import { formatInteger } from "../format.js";
import { button } from "../widgets.js";

const PAGE_SIZE = 25;

/** Steps through a list that is paged by cursor. */
export function pagination(onChange) {
  let cursors = [];
  let nextCursor = null;
  const goTo = (to) => {
    [cursors, nextCursor] = [to, null];
    onChange();
    scrollTo(0, 0);
  };
  const previous = button("Previous", "back", () => goTo(cursors.slice(0, -1)));
  const next = button("Next", "forward", () => nextCursor && goTo([...cursors, nextCursor]));
  const range = h("span.muted");
  const node = h("nav.pagination", { hidden: true, "aria-label": "Pages" }, range, previous, next);
  return {
    node,
    query: () => ({ limit: PAGE_SIZE, cursor: cursors.at(-1) }),
    reset: () => (cursors = []),
    update({ items, next_cursor }) {
      const before = cursors.length * PAGE_SIZE;
      nextCursor = next_cursor;
      range.textContent = items.length
        ? `${formatInteger(before + 1)}–${formatInteger(before + items.length)}`
        : "";
      previous.disabled = !before;
      next.disabled = !nextCursor;
      node.hidden = !before && !nextCursor;
    },
  };
}
