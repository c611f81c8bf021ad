// The browser's history. Pages load their content late, so they restore the scroll position here.

import { queryString } from "./api.js";

let scrollKey = null;
addEventListener("scroll", () => scrollKey && sessionStorage.setItem(scrollKey, scrollY));

const newEntry = (from) => ({ scrollKey: `rayfarm.scroll.${Math.random()}`, from });

/** Call it as a page opens. `isRevisit` is true after a reload, Back or Forward. */
export function enterPage(previousUrl) {
  history.scrollRestoration = "manual";
  const isRevisit = history.state !== null;
  if (!isRevisit) history.replaceState(newEntry(previousUrl && new URL(previousUrl).hash), "");
  scrollKey = history.state.scrollKey;
  const top = Number(sessionStorage.getItem(scrollKey));
  scrollTo(0, 0);
  return { isRevisit, restoreScroll: () => top && !scrollY && scrollTo(0, top) };
}

/** Changes the address without opening the page again. With `push`, Back undoes the change. */
export function setAddress(path, query, { push = false } = {}) {
  const hash = `#${path}${queryString(query)}`;
  if (push) history.pushState(newEntry(location.hash), "", hash);
  else history.replaceState(history.state, "", hash);
  scrollKey = history.state?.scrollKey;
}

/** Tells whether the previous entry of the history is this address, with any query. */
export function cameFrom(hash) {
  const from = history.state?.from;
  return (
    typeof from === "string" && (from.split("?")[0].replace(/^#\/?$/, "") || "#/jobs") === hash
  );
}
