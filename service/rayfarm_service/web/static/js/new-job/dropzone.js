// The drop area and its file pickers. A drop anywhere on the page counts.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button } from "../widgets.js";
import { droppedFiles, pickedFiles } from "./drops.js";

export const openableExtensions = (farm) =>
  farm.file_types.flatMap(({ extensions, refusal }) => (refusal ? [] : extensions));

/** `onFiles` gets a promise of [path, file] pairs. */
export function dropzone({ farm, signal }, onFiles) {
  function filePicker(text, attributes) {
    function onchange() {
      onFiles(Promise.resolve(pickedFiles(input.files)));
      input.value = ""; // Or choosing the same file again would fire no event.
    }
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [button(text, null, () => input.click()), input];
  }

  const node = h(
    ".dropzone",
    h(".icon-tile", icon("upload")),
    h(
      "div",
      h("h2", "Drop a model, a scene, a ZIP or a folder"),
      h("p.muted", `${openableExtensions(farm).join(" ")}, with their textures and a sky`),
    ),
    h(
      ".actions",
      filePicker("Choose files", { multiple: true }),
      filePicker("Choose a folder", { webkitdirectory: true }),
    ),
  );
  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      node.classList.toggle("drag-over", type === "dragover");
      if (type === "drop") onFiles(droppedFiles(event.dataTransfer));
    };
    addEventListener(type, listener, { signal });
  }
  return node;
}
