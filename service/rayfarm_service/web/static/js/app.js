// Which page is shown. A page is a function from its context to its elements; its polls and
// requests end when `signal` aborts.

import { connection, get, setToken, token } from "./api.js";
import { composePage } from "./compose/page.js";
import { fill, h } from "./dom.js";
import { capitalized } from "./format.js";
import { comparePage } from "./job/compare.js";
import { jobPage } from "./job/page.js";
import { batchPage, batchesPage } from "./pages/batches.js";
import { jobsPage } from "./pages/jobs.js";
import { signInPage } from "./pages/signin.js";
import { workersPage } from "./pages/workers.js";
import { buildShell } from "./shell.js";
import { button, emptyState, iconButton, linkButton, loading } from "./widgets.js";

const ROUTES = [
  [/^\/(?:jobs)?$/, "Jobs", jobsPage],
  [/^\/jobs\/(\w+)$/, "Jobs", jobPage],
  [/^\/compare\/(\w+)\/(\w+)$/, "Jobs", comparePage],
  [/^\/batches$/, "Batches", batchesPage],
  [/^\/batches\/(\w+)$/, "Batches", batchPage],
  [/^\/workers$/, "Workers", workersPage],
  [/^\/new$/, null, composePage],
];

const { main, tools, banner, mark } = buildShell();
let visit = new AbortController();
let farm = null;
let signingIn = false;

const setTitle = (title) => (document.title = `${title} · rayfarm`);

function leave() {
  visit.abort();
  visit = new AbortController();
  signingIn = false;
  document.querySelector("dialog")?.close();
  return visit.signal;
}

function showFailure(error) {
  leave();
  const [title, action] =
    error.status === 404
      ? ["Not found", linkButton("All jobs", null, "#/jobs")]
      : ["Something went wrong", button("Try again", "again", route)];
  setTitle(title);
  fill(main, emptyState("alert", title, capitalized(error.message), action));
}

function showSignIn() {
  if (signingIn) return;
  leave();
  [signingIn, farm] = [true, null];
  setToken(null);
  setTitle("Sign in");
  mark(null);
  fill(tools);
  fill(main, signInPage(route)).querySelector("input").focus();
}

async function route() {
  const signal = leave();
  const fail = (error) => signal.aborted || showFailure(error);
  if (!farm) {
    fill(main, loading());
    try {
      farm = await get("farm", {}, signal);
    } catch (error) {
      return error.passing ? setTimeout(() => signal.aborted || route(), 1000) : fail(error);
    }
    const signOut = token() && iconButton(`Sign out ${farm.owner}`, "leave", showSignIn);
    fill(tools, signOut, linkButton("New job", "plus", "#/new", "primary"));
  }
  const [path, search] = (location.hash.slice(1) || "/").split("?");
  const [pattern, section, page] = ROUTES.find(([each]) => each.test(path)) ?? [];
  if (!page) return showFailure({ status: 404, message: "There is no such page." });
  mark(section);
  if (section) setTitle(section);
  const query = Object.fromEntries(new URLSearchParams(search));
  fill(main, page({ farm, signal, fail, setTitle, path, query }, ...pattern.exec(path).slice(1)));
}

connection.addEventListener("unauthorized", showSignIn);
connection.addEventListener("online", () => fill(banner));
connection.addEventListener("offline", () => {
  if (!banner.firstChild) fill(banner, h(".spinner"), "The farm is not answering. Reconnecting…");
});
addEventListener("hashchange", () => {
  main.focus();
  scrollTo(0, 0);
  route();
});
route();
