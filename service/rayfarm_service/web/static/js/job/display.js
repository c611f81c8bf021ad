// Exposure, colour, lights and passes. The server applies them, so a download matches the view.

import { get } from "../api.js";
import { h, setChildren } from "../dom.js";
import { hasEnded, hasImage, label } from "../format.js";
import { field, iconButton, optionElements, select } from "../widgets.js";
import { lightControls } from "./lights.js";

const TONE_MAPPINGS = [
  ["", "As the scene"],
  ["srgb", "sRGB"],
  ["agx", "AgX"],
  ["pbr_neutral", "PBR Neutral"],
];
const ACES = ["aces", "ACES 2.0"];
const KELVIN = { min: 2000, max: 12000, step: 100, value: 6500 };
const RANGE_STOPS = 6; // The slider's reach on each side of the scene's own exposure.
const LIVE_METERING_MILLISECONDS = 2000;

const toTenths = (stops) => Math.round(stops * 10) / 10;
const formatStops = (stops) => `${stops > 0 ? "+" : ""}${stops.toFixed(1)}`;

const hasFixedExposure = ({ render, animation }) =>
  render.exposure !== "auto" && !animation?.keyframes.some(({ set }) => "render.exposure" in set);

const passOptions = ({ render }) => [
  ...(render.denoise ? [["noisy", "Before denoising"]] : []),
  ...render.passes.filter((name) => name !== "light_groups").map((name) => [name, label(name)]),
];

/** Controls for one job, or for two that are compared. The slider shows the first one's stops. */
export function displayControls({ signal, farm }, onChange) {
  let offset = null; // The user's change in stops, or null for the scenes' own exposure.
  let kelvin = null; // The white balance, or null for none.
  let views = [];
  const sceneStops = new Map(); // By job id, rounded to the slider's step.
  const meteredKeys = new Map();

  const stopsOf = (job) => toTenths(sceneStops.get(job.id) + (offset ?? 0));
  const showsPass = () => Boolean(pass.value) && pass.value !== "noisy";

  function query(job) {
    if (showsPass()) return { pass: pass.value };
    return {
      exposure: offset === null || !sceneStops.has(job.id) ? null : stopsOf(job),
      tone_mapping: toneMapping.value,
      white_balance: kelvin,
      lights: lights.query(),
      denoised: pass.value ? false : null,
    };
  }

  function render() {
    const known = views.filter(({ job }) => sceneStops.has(job.id));
    toneMapping.disabled = whiteBalance.disabled = lights.node.disabled = showsPass();
    whiteBalance.value = kelvin ?? KELVIN.value;
    setChildren(kelvinReadout, kelvin ? `${kelvin} K` : "Off");
    exposure.disabled = showsPass() || !known.length;
    if (!known.length) return;
    const center = sceneStops.get(known[0].job.id);
    exposure.min = toTenths(center - RANGE_STOPS);
    exposure.max = toTenths(center + RANGE_STOPS);
    exposure.value = stopsOf(known[0].job);
    const texts = known.map(({ job, scene }) => {
      const isAuto = offset === null && scene.render.exposure === "auto";
      return formatStops(stopsOf(job)) + (isAuto ? " (auto)" : "");
    });
    setChildren(readout, [...new Set(texts)].join(" | "));
  }

  function changed() {
    render();
    onChange();
  }

  function setOffset(stops) {
    offset = stops;
    changed();
  }

  function setKelvin(value) {
    kelvin = value;
    changed();
  }

  /** Only the server can resolve an automatic exposure, which depends on the frame's pixels. */
  async function meter({ job, frame, playing }) {
    const isLive = !hasEnded(job) && frame === null;
    const key = `${frame} ${isLive && Math.floor(Date.now() / LIVE_METERING_MILLISECONDS)}`;
    if (playing || !hasImage(job) || meteredKeys.get(job.id) === key) return;
    meteredKeys.set(job.id, key);
    try {
      const { stops } = await get(`jobs/${job.id}/exposure`, { frame }, signal);
      if (meteredKeys.get(job.id) !== key) return;
      sceneStops.set(job.id, toTenths(stops));
      changed();
    } catch (error) {
      if (error.isTransient) meteredKeys.delete(job.id); // The preview reports any other error.
    }
  }

  function offerSharedPasses(scenes) {
    const [first, ...others] = scenes.map(passOptions);
    const shared = first.filter(([value]) => others.every((all) => all.some(([v]) => v === value)));
    pass.append(...optionElements(shared));
    passField.hidden = !shared.length;
  }

  const pass = select({ onchange: changed }, [["", "Colour"]]);
  const toneMappings = farm.extras.includes("ocio") ? [...TONE_MAPPINGS, ACES] : TONE_MAPPINGS;
  const toneMapping = select({ onchange: changed }, toneMappings);
  const lights = lightControls(changed);
  const whiteBalance = h("input", {
    type: "range",
    ...KELVIN,
    oninput: () => setKelvin(whiteBalance.valueAsNumber),
  });
  const kelvinReadout = h("span.readout.kelvin");
  const exposure = h("input", {
    type: "range",
    step: 0.1,
    disabled: true,
    oninput: () => setOffset(exposure.valueAsNumber - Number(exposure.min) - RANGE_STOPS),
  });
  const readout = h("span.readout");
  const passField = field("Pass", pass);
  passField.hidden = true;
  const toolbar = h(
    ".toolbar",
    h(
      ".exposure",
      field("Exposure", exposure),
      readout,
      iconButton("Reset exposure", "refresh", () => setOffset(null)),
    ),
    h(
      ".white-balance",
      field("White balance", whiteBalance),
      kelvinReadout,
      iconButton("Reset white balance", "refresh", () => setKelvin(null)),
    ),
    field("Tone mapping", toneMapping),
    passField,
  );
  return {
    query,
    node: h(".contents", toolbar, lights.node),
    /** Takes what is on the screen, as a list of {job, scene, frame, playing}. */
    follow(current) {
      if (!views.length) {
        const scenes = current.map((view) => view.scene);
        offerSharedPasses(scenes);
        lights.offer(scenes);
      }
      views = current;
      for (const view of views) {
        if (!hasFixedExposure(view.scene)) meter(view);
        else sceneStops.set(view.job.id, toTenths(view.scene.render.exposure));
      }
      render();
    },
  };
}
