// Edits one draft: the settings form, the file list and the JSON, checked after every change.

import { post } from "../api.js";
import { connection } from "../connection.js";
import { debounce, h, setChildren } from "../dom.js";
import { button } from "../widgets.js";
import { likelyEnvironment, readBase, sceneOf, setEnvironmentFile } from "./documents.js";
import { saveDraft } from "./draft.js";
import { editor } from "./editor.js";
import { estimatePanel } from "./estimate.js";
import { fileList } from "./file-list.js";
import { formatJson } from "./json.js";
import { baseName, dirName, listNames, relativePath } from "./paths.js";
import { settingsForm } from "./settings.js";
import { checkDocument, findFiles, statusText } from "./validation.js";

const CHECK_DELAY_MILLISECONDS = 400;
const NO_WORKER_RETRY_MILLISECONDS = 5000;

const newIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** `notify` shows a notice about a drop. `fileChooser` goes at the top of the settings. */
export function draftEditor({ farm, signal }, draft, { notify, fileChooser }) {
  let version = 0; // Counts changes, so that a check that they overtake shows nothing.
  let queue = Promise.resolve(); // One check at a time, so that no file is uploaded twice at once.
  let idempotencyKey = newIdempotencyKey(); // A retry after a lost response makes no second job.
  let [files, needsRetry, newDrop] = [null, false, null];
  const status = h("span.muted", { role: "status" });
  const setStatus = (text) => setChildren(status, text);

  function showError(error) {
    needsRetry = error.isTransient;
    estimate.hide();
    json.show(needsRetry ? [] : (error.issues ?? [{ path: "", message: error.message }]));
    setStatus(needsRetry ? "Waiting for the farm" : statusText(files, null));
  }

  function changed(text = draft.text) {
    version++;
    estimate.outdate();
    idempotencyKey = newIdempotencyKey();
    saveDraft(Object.assign(draft, { text, submitted: false }));
    setStatus("Checking…");
    checkSoon();
  }

  function rewrite(document) {
    const text = formatJson(document);
    json.write(text);
    changed(text);
  }

  function edit(change) {
    try {
      const document = json.read();
      change(sceneOf(document));
      rewrite(document);
      form.show(sceneOf(document));
    } catch (error) {
      showError(error);
    }
  }

  function useAsEnvironment({ path, drop }) {
    const name =
      drop === draft.source?.drop ? relativePath(path, dirName(draft.source.path)) : path;
    edit((scene) => setEnvironmentFile(scene, name));
    notify("success", `${baseName(path)} is now the scene’s environment.`);
  }

  /** Says what came of the latest drop, once it is known which of its files the scene uses. */
  function reportDrop(scene) {
    const [drop, unused] = [newDrop, files.unused.filter((entry) => entry.drop === newDrop)];
    newDrop = null;
    const environment = likelyEnvironment(unused, draft.source, scene);
    if (environment) useAsEnvironment(environment);
    else if (files.complete && unused.length === drop.entries.length)
      notify("warning", `Neither the scene nor its models refer to ${listNames(unused)}.`);
  }

  /** Returns the request that submits the draft, or null if the draft changed meanwhile. */
  async function check() {
    const checked = version;
    const isStale = () => checked !== version || signal.aborted;
    try {
      const document = json.read();
      const base = await readBase(document, draft, farm);
      if (isStale()) return null;
      if (base) {
        draft.source = base.entry;
        rewrite({ ...document, base: base.scene });
        return null;
      }
      form.show(sceneOf(document));
      const found = await findFiles(document, draft, { farm, signal, setStatus });
      if (isStale()) return null;
      saveDraft(draft);
      list.show((files = found));
      if (newDrop) reportDrop(sceneOf(document));
      if (isStale()) return null;
      setStatus("Checking…");
      const request = await checkDocument(document, draft, files, signal);
      if (isStale()) return null;
      needsRetry = !request.check.scenes_opened;
      json.show([], request.check.warnings);
      setStatus(statusText(files, request.check));
      return request;
    } catch (error) {
      if (isStale()) return null;
      showError(error);
      throw error;
    }
  }

  const enqueueCheck = () => (queue = queue.catch(() => {}).then(check));

  async function checkAndEstimate() {
    const request = await enqueueCheck().catch(() => null);
    if (request?.check.scenes_opened) estimate.update(request.body);
    else if (request) estimate.hide();
  }

  const checkSoon = debounce(checkAndEstimate, CHECK_DELAY_MILLISECONDS);

  function retryIfNeeded() {
    if (!needsRetry) return;
    needsRetry = false;
    checkSoon();
  }

  async function render() {
    try {
      let request = null;
      while (!request && !signal.aborted) request = await enqueueCheck();
      if (!request) return;
      const headers = { "Idempotency-Key": idempotencyKey };
      const created = await post(request.route, request.body, { signal, headers });
      saveDraft(Object.assign(draft, { submitted: true }));
      location.hash = `/${request.route}/${created.id}`;
    } catch (error) {
      if (signal.aborted) return;
      showError(error);
      if (error.isTransient)
        throw new Error("The farm is not answering. Press Render again once it is back.");
      json.issues.scrollIntoView({ block: "nearest" });
    }
  }

  const json = editor(changed);
  const form = settingsForm(farm, edit);
  const estimate = estimatePanel(signal);
  const list = fileList(useAsEnvironment);
  const retryTimer = setInterval(retryIfNeeded, NO_WORKER_RETRY_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(retryTimer));
  connection.addEventListener("online", retryIfNeeded, { signal });
  json.write(draft.text);
  saveDraft(draft);
  setStatus("Checking…");
  checkAndEstimate();
  return {
    node: h(
      ".editor-layout",
      h(
        "section.card.settings",
        fileChooser,
        form.nodes,
        button("Render", "play", render, "primary"),
        estimate.node,
      ),
      h(
        ".editor-column",
        list.node,
        h(
          "section.card.editor-card",
          h("header", h("h2", "Scene"), status),
          json.node,
          json.issues,
        ),
      ),
    ),
    /** Lists the files that the scene and its models referred to at the latest check. */
    referencedNames: () => (files?.rows ?? []).map((row) => row.name),
    addDrop(drop) {
      if (!draft.drops.includes(drop)) draft.drops.push(drop);
      newDrop = drop;
      changed();
    },
  };
}
