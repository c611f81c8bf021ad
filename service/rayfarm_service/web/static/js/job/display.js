// Exposure, tone mapping and passes. The server applies them, so a download matches the view.

import { setChildren, h } from "../dom.js";
import { label } from "../format.js";
import { optionElements, field, iconButton, select } from "../widgets.js";

const TONE_MAPPINGS = [
  ["", "As the scene"],
  ["srgb", "sRGB"],
  ["agx", "AgX"],
  ["pbr_neutral", "PBR Neutral"],
];

export function displayControls(onChange) {
  let stops = null; // Null means the scene's exposure.
  let sceneExposure = 0;

  const query = () => {
    if (pass.value && pass.value !== "noisy") return { pass: pass.value };
    return {
      exposure: stops,
      tone_mapping: toneMapping.value,
      denoised: pass.value ? false : null,
    };
  };

  function changed() {
    const value = stops ?? sceneExposure;
    exposure.value = value === "auto" ? 0 : value;
    setChildren(readout, value === "auto" ? "auto" : `${value > 0 ? "+" : ""}${value.toFixed(1)}`);
    exposure.disabled = toneMapping.disabled = "pass" in query();
    onChange();
  }

  function setStops(value) {
    stops = value;
    changed();
  }

  const pass = select({ onchange: changed }, [["", "Colour"]]);
  const toneMapping = select({ onchange: changed }, TONE_MAPPINGS);
  const exposure = h("input", {
    type: "range",
    min: -6,
    max: 6,
    step: 0.1,
    value: 0,
    oninput: () => setStops(exposure.valueAsNumber),
  });
  const readout = h("span.readout", "0.0");
  const passes = field("Pass", pass);
  passes.hidden = true;
  return {
    query,
    node: h(
      ".toolbar",
      h(
        ".exposure",
        field("Exposure", exposure),
        readout,
        iconButton("Reset exposure", "refresh", () => setStops(null)),
      ),
      field("Tone mapping", toneMapping),
      passes,
    ),
    setScene(render) {
      const passOptions = render.passes.map((name) => [name, label(name)]);
      pass.append(
        ...optionElements(
          render.denoise ? [["noisy", "Before denoising"], ...passOptions] : passOptions,
        ),
      );
      passes.hidden = pass.length === 1;
      sceneExposure = render.exposure;
      Object.assign(exposure, {
        min: (Number(sceneExposure) || 0) - 6,
        max: (Number(sceneExposure) || 0) + 6,
      });
      changed();
    },
  };
}
