import { h } from "../dom.js";
import { whole } from "../format.js";
import { button } from "../widgets.js";

const PAGE_SIZE = 25;

/** Steps through a list that is paged by cursor. */
export function pager(onChange) {
  let cursors = [];
  let following = null;
  const turn = (to) => {
    [cursors, following] = [to, null];
    onChange();
    scrollTo(0, 0);
  };
  const previous = button("Previous", "back", () => turn(cursors.slice(0, -1)));
  const next = button("Next", "forward", () => following && turn([...cursors, following]));
  const range = h("span.muted");
  const node = h("nav.pager", { hidden: true, "aria-label": "Pages" }, range, previous, next);
  return {
    node,
    query: () => ({ limit: PAGE_SIZE, cursor: cursors.at(-1) }),
    reset: () => (cursors = []),
    update({ items, next_cursor }) {
      const before = cursors.length * PAGE_SIZE;
      following = next_cursor;
      range.textContent = items.length
        ? `${whole(before + 1)}–${whole(before + items.length)}`
        : "";
      previous.disabled = !before;
      next.disabled = !following;
      node.hidden = !before && !following;
    },
  };
}
