import { call } from "../api.js";
import { connection } from "../connection.js";
import { h, setChildren } from "../dom.js";
import { asSentence } from "../format.js";
import { signIn } from "../session.js";
import { checkbox, field, notice } from "../widgets.js";

const TIMEOUT_MILLISECONDS = 10000;

/** `reason` says why the last token was refused, if there was one. */
export function signInPage({ signal, reason, onSignedIn }) {
  // It has no `name`, so not even a form sent without our script could put it in a URL.
  const secret = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  const failure = h(
    "div",
    { role: "alert" },
    reason && notice("warning", `You were signed out. ${asSentence(reason)}`),
  );
  let lastError = null;

  async function onsubmit(event) {
    event.preventDefault();
    const bearer = secret.value.trim();
    try {
      if (!/^[ -~]+$/.test(bearer)) throw new Error("That is not a token: check what was pasted.");
      await call("GET", "farm", { bearer, signal, timeout: TIMEOUT_MILLISECONDS });
      signIn(bearer, { remember: remember.checked });
      onSignedIn();
    } catch (error) {
      lastError = error;
      setChildren(failure, notice("error", asSentence(error.message)));
      secret.select();
    }
  }

  connection.addEventListener("online", () => lastError?.isTransient && setChildren(failure), {
    signal,
  });
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("img", { src: "static/icon.svg", alt: "" }),
    h("h1", "Sign in"),
    h("p.muted", "This farm needs a token. Whoever runs it can make you one."),
    field("Token", secret),
    checkbox("Stay signed in on this browser", remember),
    failure,
    h("button.button.primary", "Sign in"),
  );
}
