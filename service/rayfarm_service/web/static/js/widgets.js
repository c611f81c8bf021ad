// The UI components that pages share.

import { setChildren, h } from "./dom.js";
import { capitalize, label } from "./format.js";
import { cameFrom } from "./history.js";
import { icon } from "./icons.js";

export function toast(message, kind = "error") {
  const node = notice(kind, capitalize(message));
  document.querySelector(".toasts").append(node);
  setTimeout(() => node.remove(), 7000);
}

export const notice = (kind, ...content) =>
  h(`.notice.${kind}`, icon(kind === "success" ? "check" : "alert"), h("div", content));

/** A click handler that ignores clicks while its action runs, and shows the action's failure. */
export function asyncHandler(action) {
  return async ({ currentTarget: control }) => {
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message);
    } finally {
      control.ariaBusy = null;
    }
  };
}

export const button = (text, iconName, action, kind = "plain") =>
  h(
    `button.button.${kind}`,
    { type: "button", onclick: asyncHandler(action) },
    iconName && icon(iconName),
    text,
  );

export const iconButton = (name, iconName, action) =>
  h(
    "button.button.quiet.square",
    { type: "button", title: name, "aria-label": name, onclick: asyncHandler(action) },
    icon(iconName),
  );

export const linkButton = (text, iconName, href, kind = "plain") =>
  h(`a.button.${kind}`, { href }, iconName && icon(iconName), text);

export const field = (name, control) => h("label.field", h("span", name), control);
export const checkbox = (name, control) => h("label.check", control, name);

/** `options` are [value, text] pairs. */
export const optionElements = (options) =>
  options.map(([value, text]) => h("option", { value }, text));
export const select = (attributes, options) => h("select", attributes, optionElements(options));

export const badge = (status) => h("span.badge", { "data-status": status }, label(status));
export const loading = () => h(".loading", { role: "status" }, h(".spinner"), "Loading…");

export const emptyState = (iconName, title, text, ...actions) =>
  h(
    ".empty",
    h(".icon-tile", icon(iconName)),
    h("h2", title),
    h("p", text),
    h(".actions", actions),
  );

export const heading = (title, subtitle, ...actions) =>
  h(
    "header.heading",
    h(".titles", h("h1", title), h(".subtitle", subtitle)),
    h(".actions", actions),
  );

/** It goes Back if that leads there, so that a list keeps its filters, page and scroll position. */
export function backLink(text, href) {
  const onclick = (event) => {
    if (!cameFrom(href) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.back();
  };
  return h("a.back", { href, onclick }, icon("back"), text);
}

/** `pairs` are [name, value]; one without a value is left out. */
export const propertyList = (pairs) =>
  h(
    "dl.property-list",
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

export const progressBar = (fraction, status, name = "Progress") =>
  h(
    ".progress-bar",
    {
      role: "progressbar",
      "aria-label": name,
      "aria-valuenow": Math.floor(fraction * 100),
      "data-status": status,
    },
    h("i", { style: { width: `${fraction * 100}%` } }),
  );

/** A modal form. `action` gets its values, and a failure is shown in place. */
export function openDialog({ title, content, confirm, kind = "primary", action }) {
  const failure = h("div", { role: "alert" });
  const submit = h(`button.button.${kind}`, confirm);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    setChildren(failure);
    try {
      await action(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      if (dialog.open) setChildren(failure, notice("error", capitalize(error.message)));
      else toast(error.message);
    }
    submit.ariaBusy = null;
  };
  const actions = h(
    ".actions",
    button("Close", null, () => dialog.close()),
    confirm && submit,
  );
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), content, failure, actions),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** `panels` are [name, node] pairs. */
export function tabs(panels) {
  const body = h(".panel", { role: "tabpanel", tabindex: 0 });
  const choose = (chosen) => {
    buttons.forEach((tab, index) => {
      tab.ariaSelected = String(index === chosen);
      tab.tabIndex = index === chosen ? 0 : -1;
    });
    body.ariaLabel = buttons[chosen].textContent;
    setChildren(body, panels[chosen][1]);
  };
  const buttons = panels.map(([name], index) => {
    const onkeydown = ({ key }) => {
      const step = { ArrowLeft: panels.length - 1, ArrowRight: 1 }[key];
      if (!step) return;
      choose((index + step) % panels.length);
      buttons[(index + step) % panels.length].focus();
    };
    return h("button", { role: "tab", onclick: () => choose(index), onkeydown }, name);
  });
  choose(0);
  return [h(".tabs", { role: "tablist" }, buttons), body];
}

export function commandBox(text) {
  const code = h("code", text);
  const copy = async () => {
    getSelection().selectAllChildren(code);
    // Pages on plain HTTP have no navigator.clipboard.
    if (document.execCommand("copy")) toast("Copied", "success");
  };
  return h(".command", h("pre", code), iconButton("Copy the command", "copy", copy));
}
