// The router. A page is a function from its context to its elements; its polls and
// requests end when `signal` aborts.

import { connection, get, setToken, token } from "./api.js";
import { newJobPage } from "./new-job/page.js";
import { setChildren, h } from "./dom.js";
import { capitalize } from "./format.js";
import { comparePage } from "./job/compare.js";
import { jobPage } from "./job/page.js";
import { batchPage, batchesPage } from "./pages/batches.js";
import { jobsPage } from "./pages/jobs.js";
import { signInPage } from "./pages/sign-in.js";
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
  [/^\/new$/, null, newJobPage],
];

const { main, tools, banner, setActiveSection } = buildShell();
let navigation = new AbortController();
let farm = null;
let signingIn = false;

const setTitle = (title) => (document.title = `${title} · rayfarm`);

function leavePage() {
  navigation.abort();
  navigation = new AbortController();
  signingIn = false;
  document.querySelector("dialog")?.close();
  return navigation.signal;
}

function showFailure(error) {
  leavePage();
  const [title, action] =
    error.status === 404
      ? ["Not found", linkButton("All jobs", null, "#/jobs")]
      : ["Something went wrong", button("Try again", "refresh", route)];
  setTitle(title);
  setChildren(main, emptyState("alert", title, capitalize(error.message), action));
}

function showSignIn() {
  if (signingIn) return;
  leavePage();
  [signingIn, farm] = [true, null];
  setToken(null);
  setTitle("Sign in");
  setActiveSection(null);
  setChildren(tools);
  setChildren(main, signInPage(route)).querySelector("input").focus();
}

async function route() {
  const signal = leavePage();
  const fail = (error) => signal.aborted || showFailure(error);
  if (!farm) {
    setChildren(main, loading());
    try {
      farm = await get("farm", {}, signal);
    } catch (error) {
      return error.isTransient ? setTimeout(() => signal.aborted || route(), 1000) : fail(error);
    }
    const signOut = token() && iconButton(`Sign out ${farm.owner}`, "sign-out", showSignIn);
    setChildren(tools, signOut, linkButton("New job", "plus", "#/new", "primary"));
  }
  const [path, search] = (location.hash.slice(1) || "/").split("?");
  const [pattern, section, page] = ROUTES.find(([each]) => each.test(path)) ?? [];
  if (!page) return showFailure({ status: 404, message: "There is no such page." });
  setActiveSection(section);
  if (section) setTitle(section);
  const query = Object.fromEntries(new URLSearchParams(search));
  setChildren(
    main,
    page({ farm, signal, fail, setTitle, path, query }, ...pattern.exec(path).slice(1)),
  );
}

connection.addEventListener("unauthorized", showSignIn);
connection.addEventListener("online", () => setChildren(banner));
connection.addEventListener("offline", () => {
  if (!banner.firstChild)
    setChildren(banner, h(".spinner"), "The farm is not answering. Reconnecting…");
});
addEventListener("hashchange", () => {
  main.focus();
  scrollTo(0, 0);
  route();
});
route();
