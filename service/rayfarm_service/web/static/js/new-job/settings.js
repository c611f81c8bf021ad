// The commonest settings as a form. The JSON is the source of truth; the form reads and writes it.

import { get } from "../api.js";
import { h } from "../dom.js";
import { checkbox, field, optionElements, select } from "../widgets.js";

const QUALITIES = { Draft: 16, Good: 64, Fine: 256, Final: 1024 };
const TURNTABLE = { frames: 48, fps: 24 };

/** Without the turntable, the frames stay only if something else moves. */
function setTurntable(scene, turntable) {
  const moves =
    turntable || scene.animation?.keyframes?.length || modelsIn(scene).some((model) => model.clip);
  scene.animation = moves ? { ...TURNTABLE, ...scene.animation, turntable } : undefined;
}

const UP_AXES = [
  ["", "The format's own"],
  ["y", "Y"],
  ["z", "Z, as in CAD"],
];

const STORAGES = [
  ["", "Everything, to add samples later"],
  ["images", "Only what downloads need"],
  ["half", "The same, at half precision"],
];

/** The models among a scene's or a group's objects, at any depth. The JSON may be invalid. */
const modelsIn = ({ objects }) =>
  (Array.isArray(objects) ? objects : []).flatMap((object) =>
    object?.type === "model" ? [object] : modelsIn(object ?? {}),
  );

/** `edit` applies a change to the scene. */
export function settingsForm(farm, edit) {
  const setRender = (key, value) =>
    edit((scene) => (scene.render = { ...scene.render, [key]: value }));
  const numbers = Object.entries({ width: 800, height: 600, samples: 64 }).map(
    ([key, placeholder]) => [
      key,
      h("input", {
        type: "number",
        min: 1,
        placeholder,
        oninput: ({ target }) => setRender(key, target.value ? target.valueAsNumber : undefined),
      }),
    ],
  );
  const { width, height, samples } = Object.fromEntries(numbers);
  const name = h("input", {
    placeholder: "untitled",
    oninput: () => edit((scene) => (scene.name = name.value || undefined)),
  });
  const denoise = h("input", {
    type: "checkbox",
    onchange: () => setRender("denoise", denoise.checked),
  });
  const setUp = (scene) => modelsIn(scene).forEach((model) => (model.up = up.value || undefined));
  const up = select({ onchange: () => edit(setUp) }, UP_AXES);
  const upField = field("Up axis", up);
  const setStorage = () => setRender("storage", storage.value || undefined);
  const storage = select({ onchange: setStorage }, STORAGES);
  const turntable = h("input", {
    type: "checkbox",
    onchange: () => edit((scene) => setTurntable(scene, turntable.checked)),
  });
  const transparent = h("input", {
    type: "checkbox",
    onchange: () => setRender("transparent_background", transparent.checked),
  });
  const ground = h("input", {
    type: "checkbox",
    onchange: () => edit((scene) => (scene.ground = ground.checked ? { fade: true } : undefined)),
  });
  const frames = h("input", {
    type: "number",
    min: 1,
    oninput: () =>
      edit(
        (scene) =>
          (scene.animation = { ...scene.animation, frames: frames.valueAsNumber || undefined }),
      ),
  });
  const framesField = field("Frames", frames);
  framesField.hidden = true;
  const after = select(
    { onchange: () => edit((scene) => (scene.after = after.value ? after.value.split(",") : undefined)) },
    [["", "As soon as there is room"]],
  );
  const afterField = field("Start", after);
  afterField.hidden = true;
  const offerAfter = (value, text) => {
    if (![...after.options].some((option) => option.value === value))
      after.append(...optionElements([[value, `After ${text}`]]));
    afterField.hidden = false;
  };
  get("jobs", { status: ["queued", "running", "paused"] }).then(
    ({ items }) => items.forEach(({ id, name }) => offerAfter(id, `${name} (${id.slice(0, 8)})`)),
    () => {}, // The JSON's `after` works without the list.
  );
  const presets = Object.entries(QUALITIES).map(([text, count]) =>
    h(
      "button.chip",
      { type: "button", value: count, onclick: () => setRender("samples", count) },
      text,
    ),
  );
  return {
    nodes: [
      field("Name", name),
      h(".field-pair", field("Width", width), field("Height", height)),
      field("Samples per pixel", samples),
      h(".chips", { role: "group", "aria-label": "Quality" }, presets),
      upField,
      h(
        ".field-pair",
        farm.extras.includes("denoise") && checkbox("Denoise", denoise),
        checkbox("Turntable", turntable),
      ),
      h(".field-pair", checkbox("Transparent", transparent), checkbox("Ground shadow", ground)),
      framesField,
      field("Storage", storage),
      afterField,
    ],
    show(scene) {
      for (const [input, value] of [
        [name, scene.name],
        [frames, scene.animation?.frames],
        ...numbers.map(([key, input]) => [input, scene.render?.[key]]),
      ]) {
        if (input !== document.activeElement) input.value = value ?? "";
      }
      const [model] = modelsIn(scene);
      const awaited = Array.isArray(scene.after) ? scene.after.join(",") : "";
      if (awaited) offerAfter(awaited, scene.after.join(", "));
      after.value = awaited;
      upField.hidden = !model;
      up.value = model?.up ?? "";
      framesField.hidden = !scene.animation;
      storage.value = scene.render?.storage ?? "";
      if (storage.selectedIndex < 0) storage.value = "";
      denoise.checked = scene.render?.denoise === true;
      transparent.checked = scene.render?.transparent_background === true;
      ground.checked = Boolean(scene.ground);
      turntable.checked = Boolean(scene.animation?.turntable);
      presets.forEach(
        (chip) =>
          (chip.ariaPressed = String(chip.value === (samples.value || samples.placeholder))),
      );
    },
  };
}
