// The layout that every page shares: navigation bar, banner, main area and toasts.

import { h } from "./dom.js";
import { iconButton } from "./widgets.js";

function switchTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("rayfarm.theme", dataset.theme);
}

const SECTIONS = {
  Jobs: "./#/jobs",
  Batches: "./#/batches",
  Workers: "./#/workers",
  Usage: "./#/usage",
  API: "docs",
};
const ADDON_LINK = {
  href: "v1/blender-addon",
  download: "",
  title: "Download the ZIP, and drop it on the window of Blender 4.2 or later",
};

export function buildShell() {
  const links = Object.entries(SECTIONS).map(([name, href]) => h("a", { href }, name));
  const main = h("main", { tabindex: -1 });
  const tools = h(".actions");
  const banner = h(".banner", { role: "status" });
  document.body.append(
    h("button.button.skip-link", { onclick: () => main.focus() }, "Skip to content"),
    h(
      ".page-top",
      h(
        "header.navbar",
        h(
          "a.brand",
          { href: SECTIONS.Jobs },
          h("img", { src: "static/icon.svg", alt: "" }),
          "rayfarm",
        ),
        h("nav", { "aria-label": "Sections" }, links, h("a", ADDON_LINK, "Blender add-on")),
        h(".actions", iconButton("Switch between light and dark", "theme", switchTheme), tools),
      ),
      banner,
    ),
    main,
    h(".toasts", { role: "alert" }),
  );
  const setActiveSection = (section) =>
    links.forEach((link) => (link.ariaCurrent = link.text === section ? "page" : null));
  return { main, tools, banner, setActiveSection };
}
