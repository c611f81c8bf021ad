import { get, setToken } from "../api.js";
import { setChildren, h } from "../dom.js";
import { capitalize } from "../format.js";
import { checkbox, field, notice } from "../widgets.js";

export function signInPage(onSignedIn) {
  // It has no `name`, so not even a form sent without our script could put it in a URL.
  const secret = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  const failure = h("div", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      if (!/^[ -~]+$/.test(secret.value.trim()))
        throw new Error("That is not a token: check what was pasted.");
      setToken(secret.value.trim(), { remember: remember.checked });
      await get("farm");
      onSignedIn();
    } catch (error) {
      setToken(null);
      setChildren(failure, notice("error", capitalize(error.message)));
      secret.select();
    }
  }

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
