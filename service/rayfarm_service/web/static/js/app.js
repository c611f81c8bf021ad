// The router. A page is a function from its context to its elements; its polls and
// requests end when `signal` aborts.

import { get } from "./api.js";
import { installClickGuard } from "./click-guard.js";
import { connection, runHeartbeat } from "./connection.js";
import { h, setChildren } from "./dom.js";
import { asSentence } from "./format.js";
import { enterPage, setAddress } from "./history.js";
import { comparePage } from "./job/compare.js";
import { jobPage } from "./job/page.js";
import { discardDraft } from "./new-job/draft.js";
import { newJobPage } from "./new-job/page.js";
import { batchPage, batchesPage } from "./pages/batches.js";
import { jobsPage } from "./pages/jobs.js";
import { signInPage } from "./pages/sign-in.js";
import { usagePage } from "./pages/usage.js";
import { workersPage } from "./pages/workers.js";
import { discardToken, onTokenChange, signOut, token } from "./session.js";
import { buildShell } from "./shell.js";
import { button, emptyState, iconButton, linkButton, loading } from "./widgets.js";

const ROUTES = [
  [/^\/(?:jobs)?$/, "Jobs", jobsPage],
  [/^\/jobs\/(\w+)$/, "Jobs", jobPage],
  [/^\/compare\/(\w+)\/(\w+)$/, "Jobs", comparePage],
  [/^\/batches$/, "Batches", batchesPage],
  [/^\/batches\/(\w+)$/, "Batches", batchPage],
  [/^\/workers$/, "Workers", workersPage],
  [/^\/usage$/, "Usage", usagePage],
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

function showFailure({ status, code, message }) {
  leavePage();
  const [title, action] =
    status === 404
      ? [code === "deleted" ? "Deleted" : "Not found", linkButton("All jobs", null, "#/jobs")]
      : ["Something went wrong", button("Try again", "refresh", () => route())];
  const hint = status === 404 && !code && " Check the address, and who is signed in.";
  setTitle(title);
  setChildren(
    main,
    emptyState(code === "deleted" ? "trash" : "alert", title, [asSentence(message), hint], action),
  );
}

function showSignIn(reason) {
  const signal = leavePage();
  [signingIn, farm] = [true, null];
  setTitle("Sign in");
  setActiveSection(null);
  setChildren(tools);
  setChildren(main, signInPage({ signal, reason, onSignedIn: () => route() }));
  main.querySelector("input").focus();
}

/** The next user starts afresh: the address may hold the last one's filters, or their job. */
function forgetUser() {
  farm = null;
  discardDraft();
  setChildren(tools);
  setAddress("/jobs", {});
}

function onSignOut() {
  signOut();
  forgetUser();
  showSignIn();
}

async function route(previousUrl) {
  const signal = leavePage();
  const visit = enterPage(previousUrl);
  const fail = (error) => signal.aborted || showFailure(error);
  if (!farm) {
    setChildren(main, loading());
    try {
      farm = await get("farm", {}, signal);
    } catch (error) {
      return error.isTransient ? setTimeout(() => signal.aborted || route(), 1000) : fail(error);
    }
    const account = token() && [
      h("span.user-name.muted", farm.owner),
      iconButton(`Sign out ${farm.owner}`, "sign-out", onSignOut),
    ];
    setChildren(tools, account, linkButton("New job", "plus", "#/new", "primary"));
  }
  const [path, search] = (location.hash.slice(1) || "/").split("?");
  const [pattern, section, page] = ROUTES.find(([each]) => each.test(path)) ?? [];
  if (!page) return showFailure({ status: 404, message: "There is no such page." });
  setActiveSection(section);
  if (section) setTitle(section);
  const query = Object.fromEntries(new URLSearchParams(search));
  const context = { farm, signal, fail, setTitle, path, query, ...visit };
  setChildren(main, page(context, ...pattern.exec(path).slice(1)));
}

connection.addEventListener("unauthorized", ({ detail: reason }) => {
  if (signingIn) return;
  discardToken();
  showSignIn(reason);
});
connection.addEventListener("online", () => setChildren(banner));
connection.addEventListener("offline", () =>
  setChildren(banner, h(".spinner"), "The farm is not answering. Reconnecting…"),
);
onTokenChange(() => {
  if (farm) forgetUser();
  route();
});
addEventListener("hashchange", ({ oldURL }) => {
  main.focus({ preventScroll: true });
  route(oldURL);
});
installClickGuard();
runHeartbeat();
route();
