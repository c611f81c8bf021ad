// Pages poll rather than hold an event stream: a browser allows six connections to a host,
// which a few open tabs would use up, and polling survives a server restart with no extra code.

import { ApiError } from "./api.js";

const RETRY_MILLISECONDS = 1000;

/**
 * Run `step` until the page is left, waiting for the milliseconds that it returns. Null ends it.
 * A hidden tab waits until it is shown. Returns a function that runs the step at once.
 */
export function poll(page, step) {
  let wake = () => {};
  let refreshRequested = false;
  const refresh = () => {
    refreshRequested = true;
    wake();
  };
  document.addEventListener("visibilitychange", refresh, { signal: page.signal });
  page.signal.addEventListener("abort", refresh);

  (async () => {
    let isFirst = true;
    await null; // Let the caller finish building its page.
    while (!page.signal.aborted) {
      let wait = RETRY_MILLISECONDS;
      refreshRequested = false;
      try {
        wait = await step();
        if (isFirst) page.restoreScroll();
        isFirst = false;
      } catch (error) {
        if (!(error instanceof ApiError && error.isTransient)) return page.fail(error);
      }
      if (wait === null) return;
      if (refreshRequested) continue;
      await new Promise((resolve) => {
        const timer = document.hidden ? null : setTimeout(resolve, wait);
        wake = () => resolve(clearTimeout(timer));
      });
    }
  })();
  return refresh;
}
