import { get, post } from "../api.js";
import { debounced, fill, h } from "../dom.js";
import { bytes, counted } from "../format.js";
import { icon } from "../icons.js";
import { attempt, button, field, heading, select, toast } from "../widgets.js";
import { editor, pretty } from "./editor.js";
import { MODEL, SCENE, baseName, dropped, needed, picked, uploaded } from "./files.js";
import { settingsForm } from "./settings.js";

const sceneOf = (document) => document.base ?? document; // A batch file has its scene under `base`.

export function composePage(page) {
  const { signal } = page;
  const files = new Map();
  let [main, sending, checks, key] = ["", Promise.resolve(), 0, null];
  const [status, source, examples] = [
    h("span.muted", { role: "status" }),
    h(".cells"),
    h(".examples"),
  ];
  const say = (text) => fill(status, text);

  /** One at a time, so that a file is never uploaded twice at once. */
  function send(options) {
    sending = sending
      .catch(() => {})
      .then(async () => {
        const document = json.read();
        const scene = sceneOf(document);
        form.show(scene);
        const chosen = needed(document, files, main);
        if (chosen.size)
          scene.assets = { ...scene.assets, ...(await uploaded(chosen, say, signal)) };
        const kind = scene === document ? "jobs" : "batches";
        return { kind, chosen, made: await post(kind, document, { signal, ...options }) };
      });
    return sending;
  }

  function refuse(error) {
    json.show(error.faults ?? [{ path: "", message: error.message }]);
    say("Not ready");
  }

  const checkSoon = debounced(async () => {
    const check = checks;
    try {
      const { chosen } = await send({ query: { dry_run: true } });
      if (check !== checks) return;
      const size = [...chosen.values()].reduce((sum, file) => sum + file.size, 0);
      json.show([]);
      say(chosen.size ? `Valid · ${counted(chosen.size, "file")}, ${bytes(size)}` : "Valid");
    } catch (error) {
      if (check === checks) refuse(error);
    }
  }, 400);

  function changed() {
    checks++;
    key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // A retry makes no second job.
    say("Checking…");
    checkSoon();
  }

  function open(text) {
    json.write(text);
    workbench.hidden = false;
    root.classList.add("begun");
    changed();
    try {
      form.show(sceneOf(json.read()));
    } catch (error) {
      refuse(error);
    }
  }

  function edit(change) {
    try {
      const document = json.read();
      change(sceneOf(document));
      open(pretty(document));
    } catch (error) {
      refuse(error);
    }
  }

  async function openFile(path) {
    main = path;
    const [file, name] = [baseName(path), baseName(path).replace(/\.\w+$/, "")];
    if (MODEL.test(path)) return open(pretty({ name, objects: [{ type: "model", file }] }));
    open(await files.get(path).text());
    edit((scene) => (scene.name ??= name));
  }

  async function add(pairs) {
    pairs.forEach((pair) => files.set(...pair));
    const paths = pairs
      .map(([path]) => path)
      .filter((path) => !/(^|\/)\./.test(path))
      .sort();
    const mains = [SCENE, MODEL].flatMap((kind) => paths.filter((path) => kind.test(path)));
    // More files for the scene at hand, such as a model that it names.
    const wanted = () =>
      [...needed(json.read(), new Map(pairs), main).values()].includes(files.get(mains[0]));
    if (SCENE.test(main) && MODEL.test(mains[0] ?? "") && wanted()) return changed();
    if (!mains.length && !workbench.hidden) return changed();
    if (!mains.length)
      return toast(
        "Found no scene (.json) and no model (glTF, OBJ, PLY, STL, COLLADA, SCN or OFF).",
      );
    const options = mains.map((path) => [path, path]);
    fill(
      source,
      field(
        "File",
        select({ onchange: ({ target }) => openFile(target.value).catch(refuse) }, options),
      ),
    );
    await openFile(mains[0]);
  }

  function openStored(document) {
    files.clear();
    main = "";
    fill(source);
    open(pretty(document));
  }

  async function openExample(id) {
    await post(`examples/${id}/jobs`, undefined, { query: { dry_run: true }, signal }); // Its files become ours.
    openStored(await get(`examples/${id}`, {}, signal));
  }

  async function render() {
    try {
      const { kind, made } = await send({ headers: { "Idempotency-Key": key } });
      location.hash = `/${kind}/${made.id}`;
    } catch (error) {
      refuse(error);
    }
  }

  function chooser(text, attributes) {
    const onchange = () =>
      add(picked(input.files))
        .catch(refuse)
        .finally(() => (input.value = ""));
    const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [button(text, null, () => input.click()), input];
  }

  const json = editor(changed);
  const form = settingsForm(page.farm, edit);
  const workbench = h(
    ".workbench",
    { hidden: true },
    h("section.card.settings", source, form.nodes, button("Render", "play", render, "primary")),
    h("section.card.document", h("header", h("h2", "Scene"), status), json.nodes),
  );
  const zone = h(
    ".dropzone",
    h(".emblem", icon("upload")),
    h(
      "div",
      h("h2", "Drop a model, a scene or a folder"),
      h("p.muted", "glTF, OBJ, PLY, STL, COLLADA and more, with their textures"),
    ),
    h(
      ".actions",
      chooser("Choose files", { multiple: true }),
      chooser("Choose a folder", { webkitdirectory: true }),
    ),
  );
  const root = h(
    ".page.compose",
    heading("New job", "A bare model is framed and lit for you"),
    zone,
    h("section", h("h3", "Or start from an example"), examples),
    workbench,
  );

  for (const type of ["dragover", "dragleave", "drop"]) {
    const listen = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop")
        dropped(event.dataTransfer)
          .then(add)
          .catch((error) => toast(error.message));
    };
    addEventListener(type, listen, { signal });
  }
  const example = ({ id, name }) =>
    h("button.button", { onclick: attempt(() => openExample(id)) }, icon("cube"), name);
  get("examples", {}, signal).then(({ items }) => fill(examples, items.map(example)), page.fail);
  if (page.query.from)
    get(`jobs/${encodeURIComponent(page.query.from)}/scene`, {}, signal).then(
      openStored,
      page.fail,
    );
  page.setTitle("New job");
  return root;
}
