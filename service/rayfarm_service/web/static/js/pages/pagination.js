import { h } from "../dom.js";
import { formatInteger } from "../format.js";
import { setAddress } from "../history.js";
import { button } from "../widgets.js";

const PAGE_SIZE = 25;

/**
 * Steps through a list that is paged by cursor. The page's address keeps `filter` and the cursors
 * of the pages so far, so that a reload or Back returns to the same page.
 */
export function pagination(page, filter, onChange) {
  let cursors = page.query.after?.match(/\d{1,18}/g) ?? [];
  let nextCursor = null;
  const updateAddress = (options) =>
    setAddress(page.path, { ...filter, after: cursors.join(".") }, options);

  function goTo(newCursors, options) {
    [cursors, nextCursor] = [newCursors, null];
    updateAddress(options);
    onChange();
  }

  function turnPage(newCursors) {
    goTo(newCursors, { push: true });
    scrollTo(0, 0);
  }

  const previous = button("Previous", "back", () => turnPage(cursors.slice(0, -1)));
  const next = button("Next", "forward", () => nextCursor && turnPage([...cursors, nextCursor]));
  const range = h("span.muted");
  const node = h("nav.pagination", { hidden: true, "aria-label": "Pages" }, range, previous, next);
  updateAddress();
  return {
    node,
    query: () => ({ ...filter, limit: PAGE_SIZE, cursor: cursors.at(-1) }),
    reset: () => goTo([]),
    update({ items, next_cursor }) {
      const before = cursors.length * PAGE_SIZE;
      if (before && !items.length) return goTo(cursors.slice(0, -1)); // Its items were deleted.
      nextCursor = next_cursor;
      range.textContent = `${formatInteger(before + 1)}–${formatInteger(before + items.length)}`;
      previous.disabled = !before;
      next.disabled = !nextCursor;
      node.hidden = !before && !nextCursor;
    },
  };
}
