// The New job page: it opens dropped files, examples and copies of jobs as drafts.

import { get, post } from "../api.js";
import { h, setChildren } from "../dom.js";
import { setAddress } from "../history.js";
import { icon } from "../icons.js";
import { poll } from "../polling.js";
import { asyncHandler, button, field, heading, notice, select } from "../widgets.js";
import { convert, needsConversion } from "./conversions.js";
import { mentionedFileNames, openableFiles, textOf } from "./documents.js";
import { draftEditor } from "./draft-editor.js";
import { discardDraft, loadDraft, newDraft } from "./draft.js";
import { Drop } from "./drops.js";
import { dropzone, openableExtensions } from "./dropzone.js";
import { formatJson } from "./json.js";
import { baseName, fileTypeOf, foldPath, isDependency, listNames } from "./paths.js";

export function newJobPage(page) {
  const { farm, signal } = page;
  let [draft, editor, editing] = [null, null, new AbortController()];
  const [examples, notices, editorSlot] = [
    h(".examples"),
    h(".drop-notices", { role: "status" }),
    h(".contents"),
  ];

  const notify = (kind, ...content) => notices.append(notice(kind, content));
  const showError = (error) => signal.aborted || notify("error", error.message);

  /** Shows a draft, or none. If that replaces unsent edits, it offers to bring them back. */
  function show(next) {
    const previous = draft;
    editing.abort();
    editing = new AbortController();
    draft = next;
    const context = { farm, signal: AbortSignal.any([signal, editing.signal]) };
    editor = draft && draftEditor(context, draft, { notify, fileChooser: fileChooser() });
    if (!draft) discardDraft();
    setChildren(editorSlot, editor?.node);
    setChildren(notices);
    root.classList.toggle("editing", Boolean(draft));
    if (previous && !previous.submitted && previous.text !== previous.originalText)
      notify(
        "warning",
        "Your edited scene was replaced. ",
        button("Undo", null, () => show(previous)),
      );
  }

  function fileChooser() {
    if (draft.choices.length < 2) return null;
    const options = draft.choices.map(({ path }, index) => [index, path]);
    const onchange = () => openFile(draft.choices[chooser.value], draft.choices).catch(showError);
    const chooser = select({ onchange }, options);
    chooser.value = draft.choices.indexOf(draft.opened);
    return field("File", chooser);
  }

  async function openConverted(entry, choices) {
    const status = h("p.muted");
    setChildren(notices, status);
    const setStatus = (text) => setChildren(status, text);
    const result = await convert(entry, farm, { signal, setStatus }).finally(() => status.remove());
    if (!result.scene) {
      const expanded = choices.flatMap((each) => (each === entry ? result.choices : each));
      return openFile(result.choices[0], expanded);
    }
    const { assets, ...scene } = result.scene;
    const source = entry.archive ?? entry;
    const fields = { choices, opened: entry, source, restoredAssets: assets };
    show(newDraft(farm.owner, formatJson(scene), fields));
    // Files dropped with an archive, such as a sky, may serve its scene. A scene has taken its own.
    if (fileTypeOf(source.path, farm).kind === "archive") editor.addDrop(entry.drop);
    for (const warning of result.warnings) notify("warning", warning);
  }

  async function openFile(entry, choices) {
    if (needsConversion(entry, farm)) return openConverted(entry, choices);
    const text = await textOf(entry, farm);
    show(newDraft(farm.owner, text, { choices, opened: entry, source: entry }));
    editor.addDrop(entry.drop);
  }

  /** A drop supplies the open scene, unless it brings a scene or a model that nothing asks for. */
  async function addFiles(pairs) {
    const drop = new Drop(await pairs, farm);
    const openable = await openableFiles(drop, farm, signal);
    const wanted = draft ? mentionedFileNames(draft.text) : new Set();
    for (const name of editor?.referencedNames() ?? []) wanted.add(foldPath(baseName(name)));
    const isWanted = ({ path }) => wanted.has(foldPath(baseName(path)));
    const ofBestKind = openable.filter(({ kind }) => kind === openable[0].kind);
    const opensNewDraft =
      openable.length > 0 &&
      (!draft ||
        (openable[0].kind !== "other" && !ofBestKind.some(({ entry }) => isWanted(entry))));
    setChildren(notices);
    if (opensNewDraft)
      return openFile(
        openable[0].entry,
        openable.map(({ entry }) => entry),
      );
    if (draft && drop.entries.some((entry) => isWanted(entry) || isDependency(entry.path)))
      return editor.addDrop(drop);
    const formats = openableExtensions(farm).join(", ");
    const found = drop.entries.length ? `Cannot open ${listNames(drop.entries)}` : "Found no files";
    notify("error", `${found}. Drop a scene or a batch file (.json), or one of ${formats}.`);
  }

  const openStored = (document) => show(newDraft(farm.owner, formatJson(document)));

  async function openExample(id) {
    // A dry run gives this owner the example's files.
    await post(`examples/${id}/jobs`, undefined, { query: { dry_run: true }, signal });
    openStored(await get(`examples/${id}`, {}, signal));
  }

  async function openCopyOfJob(id) {
    openStored(await get(`jobs/${encodeURIComponent(id)}/scene`, {}, signal));
    setAddress(page.path, {}); // From here on, a reload keeps the edits.
  }

  const exampleButton = ({ id, name }) =>
    h("button.button", { onclick: asyncHandler(() => openExample(id)) }, icon("cube"), name);

  const root = h(
    ".page.new-job",
    heading(
      "New job",
      "A bare model is framed and lit for you",
      button("Start over", "refresh", () => show(null), "start-over"),
    ),
    dropzone(page, (pairs) => addFiles(pairs).catch(showError)),
    notices,
    h("section", h("h3", "Or start from an example"), examples),
    editorSlot,
  );
  const saved = loadDraft(farm.owner);
  if (saved && (page.isRevisit || !saved.submitted)) show(saved);

  poll(page, async () => {
    setChildren(examples, (await get("examples", {}, signal)).items.map(exampleButton));
    if (page.query.from) await openCopyOfJob(page.query.from);
    return null;
  });
  page.setTitle("New job");
  return root;
}
