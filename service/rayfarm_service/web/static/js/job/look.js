// Exposure, tone mapping and passes. The server develops the film, so a download matches the view.

import { fill, h } from "../dom.js";
import { label } from "../format.js";
import { choices, field, iconButton, select } from "../widgets.js";

const TONES = [
  ["", "As the scene"],
  ["srgb", "sRGB"],
  ["agx", "AgX"],
  ["pbr_neutral", "PBR Neutral"],
];

export function lookControls(onChange) {
  let stops = null; // Null leaves it to the scene.
  let sceneExposure = 0;

  const query = () => {
    if (layer.value && layer.value !== "noisy") return { pass: layer.value };
    return { exposure: stops, tone_mapping: tones.value, denoised: layer.value ? false : null };
  };

  function changed() {
    const value = stops ?? sceneExposure;
    exposure.value = value === "auto" ? 0 : value;
    fill(readout, value === "auto" ? "auto" : `${value > 0 ? "+" : ""}${value.toFixed(1)}`);
    exposure.disabled = tones.disabled = "pass" in query();
    onChange();
  }

  function setStops(value) {
    stops = value;
    changed();
  }

  const layer = select({ onchange: changed }, [["", "Colour"]]);
  const tones = select({ onchange: changed }, TONES);
  const exposure = h("input", {
    type: "range",
    min: -6,
    max: 6,
    step: 0.1,
    value: 0,
    oninput: () => setStops(exposure.valueAsNumber),
  });
  const readout = h("span.readout", "0.0");
  const passes = field("Pass", layer);
  passes.hidden = true;
  return {
    query,
    node: h(
      ".toolbar",
      h(
        ".exposure",
        field("Exposure", exposure),
        readout,
        iconButton("Reset exposure", "again", () => setStops(null)),
      ),
      field("Tone mapping", tones),
      passes,
    ),
    offer(render) {
      const layers = render.passes.map((name) => [name, label(name)]);
      layer.append(
        ...choices(render.denoise ? [["noisy", "Before denoising"], ...layers] : layers),
      );
      passes.hidden = layer.length === 1;
      sceneExposure = render.exposure;
      Object.assign(exposure, {
        min: (Number(sceneExposure) || 0) - 6,
        max: (Number(sceneExposure) || 0) + 6,
      });
      changed();
    },
  };
}
