// Keeps the second click of a double click off a control that has just appeared under the pointer,
// such as Resume in place of Drain, a dialog's button, or a button of the next page.

const GUARD_MILLISECONDS = 500;
const MAX_DRIFT_PIXELS = 8;

let lastClick = null;
let timer;

function release() {
  lastClick?.control.classList.remove("just-clicked");
  document.body.classList.remove("click-guard"); // base.css makes the other controls ignore clicks.
}

const isNearLastClick = ({ clientX, clientY }) =>
  lastClick && Math.hypot(clientX - lastClick.x, clientY - lastClick.y) <= MAX_DRIFT_PIXELS;

function onClick(event) {
  const control = event.target.closest("a, button");
  if (!control || !event.detail) return; // The keyboard's clicks have no count.
  if (event.detail > 1 && !control.matches("[data-repeatable], [data-repeatable] *")) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  release();
  lastClick = { control, x: event.clientX, y: event.clientY };
  control.classList.add("just-clicked");
  document.body.classList.add("click-guard");
  clearTimeout(timer);
  timer = setTimeout(release, GUARD_MILLISECONDS);
}

export function installClickGuard() {
  addEventListener("click", onClick, { capture: true });
  addEventListener("pointermove", (event) => isNearLastClick(event) || release());
  // A held Enter key would likewise press the button that takes the focused one's place.
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && event.target.matches("a, button"))
      event.preventDefault();
  });
}
