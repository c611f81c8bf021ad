import { get, post } from "../api.js";
import { debounce, setChildren, h } from "../dom.js";
import { formatBytes, pluralize } from "../format.js";
import { icon } from "../icons.js";
import { asyncHandler, button, field, heading, select, toast } from "../widgets.js";
import { editor, formatJson } from "./editor.js";
import {
  SCENE,
  isModel,
  baseName,
  droppedFiles,
  requiredFiles,
  pickedFiles,
  uploadAssets,
} from "./files.js";
import { settingsForm } from "./settings.js";

const sceneOf = (document) => document.base ?? document; // A batch file has its scene under `base`.

export function newJobPage(page) {
  const { farm, signal } = page;
  const files = new Map();
  let [main, pendingRequest, checks, key] = ["", Promise.resolve(), 0, null];
  const [status, source, examples] = [
    h("span.muted", { role: "status" }),
    h(".contents"),
    h(".examples"),
  ];
  const setMessage = (text) => setChildren(status, text);

  /** One at a time, so that a file is never uploaded twice at once. */
  function send(options) {
    pendingRequest = pendingRequest
      .catch(() => {})
      .then(async () => {
        const document = json.read();
        const scene = sceneOf(document);
        form.show(scene);
        const chosen = requiredFiles(document, files, main, farm);
        if (chosen.size)
          scene.assets = { ...scene.assets, ...(await uploadAssets(chosen, setMessage, signal)) };
        const kind = scene === document ? "jobs" : "batches";
        return { kind, chosen, created: await post(kind, document, { signal, ...options }) };
      });
    return pendingRequest;
  }

  function showError(error) {
    json.show(error.issues ?? [{ path: "", message: error.message }]);
    setMessage("Not ready");
  }

  const validateSoon = debounce(async () => {
    const check = checks;
    try {
      const { chosen } = await send({ query: { dry_run: true } });
      if (check !== checks) return;
      const size = [...chosen.values()].reduce((sum, file) => sum + file.size, 0);
      json.show([]);
      setMessage(
        chosen.size ? `Valid · ${pluralize(chosen.size, "file")}, ${formatBytes(size)}` : "Valid",
      );
    } catch (error) {
      if (check === checks) showError(error);
    }
  }, 400);

  function changed() {
    checks++;
    key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // A retry makes no second job.
    setMessage("Checking…");
    validateSoon();
  }

  function open(text) {
    json.write(text);
    editorLayout.hidden = false;
    root.classList.add("editing");
    changed();
    try {
      form.show(sceneOf(json.read()));
    } catch (error) {
      showError(error);
    }
  }

  function edit(change) {
    try {
      const document = json.read();
      change(sceneOf(document));
      open(formatJson(document));
    } catch (error) {
      showError(error);
    }
  }

  async function openFile(path) {
    main = path;
    const [file, name] = [baseName(path), baseName(path).replace(/\.\w+$/, "")];
    if (isModel(path, farm)) return open(formatJson({ name, objects: [{ type: "model", file }] }));
    open(await files.get(path).text());
    edit((scene) => (scene.name ??= name));
  }

  async function add(pairs) {
    pairs.forEach((pair) => files.set(...pair));
    const paths = pairs
      .map(([path]) => path)
      .filter((path) => !/(^|\/)\./.test(path))
      .sort();
    const mains = [
      ...paths.filter((path) => SCENE.test(path)),
      ...paths.filter((path) => isModel(path, farm)),
    ];
    // More files for the scene at hand, such as a model that it names.
    const wanted = () =>
      [...requiredFiles(json.read(), new Map(pairs), main, farm).values()].includes(
        files.get(mains[0]),
      );
    if (SCENE.test(main) && isModel(mains[0] ?? "", farm) && wanted()) return changed();
    if (!mains.length && !editorLayout.hidden) return changed();
    if (!mains.length)
      return toast(`Found no scene (.json) and no model (${farm.model_extensions.join(", ")}).`);
    const options = mains.map((path) => [path, path]);
    setChildren(
      source,
      field(
        "File",
        select({ onchange: ({ target }) => openFile(target.value).catch(showError) }, options),
      ),
    );
    await openFile(mains[0]);
  }

  function openStored(document) {
    files.clear();
    main = "";
    setChildren(source);
    open(formatJson(document));
  }

  async function openExample(id) {
    await post(`examples/${id}/jobs`, undefined, { query: { dry_run: true }, signal }); // Its files become ours.
    openStored(await get(`examples/${id}`, {}, signal));
  }

  async function render() {
    try {
      const { kind, created } = await send({ headers: { "Idempotency-Key": key } });
      location.hash = `/${kind}/${created.id}`;
    } catch (error) {
      showError(error);
    }
  }

  function filePicker(text, attributes) {
    const onchange = () =>
      add(pickedFiles(input.files))
        .catch(showError)
        .finally(() => (input.value = ""));
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [button(text, null, () => input.click()), input];
  }

  const json = editor(changed);
  const form = settingsForm(page.farm, edit);
  const editorLayout = h(
    ".editor-layout",
    { hidden: true },
    h("section.card.settings", source, form.nodes, button("Render", "play", render, "primary")),
    h("section.card.editor-card", h("header", h("h2", "Scene"), status), json.nodes),
  );
  const dropzone = h(
    ".dropzone",
    h(".icon-tile", icon("upload")),
    h(
      "div",
      h("h2", "Drop a model, a scene or a folder"),
      h("p.muted", `${farm.model_extensions.join(" ")}, with their textures`),
    ),
    h(
      ".actions",
      filePicker("Choose files", { multiple: true }),
      filePicker("Choose a folder", { webkitdirectory: true }),
    ),
  );
  const root = h(
    ".page.new-job",
    heading("New job", "A bare model is framed and lit for you"),
    dropzone,
    h("section", h("h3", "Or start from an example"), examples),
    editorLayout,
  );

  for (const type of ["dragover", "dragleave", "drop"]) {
    const listen = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      dropzone.classList.toggle("drag-over", type === "dragover");
      if (type === "drop")
        droppedFiles(event.dataTransfer)
          .then(add)
          .catch((error) => toast(error.message));
    };
    addEventListener(type, listen, { signal });
  }
  const example = ({ id, name }) =>
    h("button.button", { onclick: asyncHandler(() => openExample(id)) }, icon("cube"), name);
  get("examples", {}, signal).then(
    ({ items }) => setChildren(examples, items.map(example)),
    page.fail,
  );
  if (page.query.from)
    get(`jobs/${encodeURIComponent(page.query.from)}/scene`, {}, signal).then(
      openStored,
      page.fail,
    );
  page.setTitle("New job");
  return root;
}
