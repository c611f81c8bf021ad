// A gain and a colour for each light group. The server relights the film, with no rendering.

import { h, setChildren } from "../dom.js";
import { field, iconButton } from "../widgets.js";

const DEFAULT_GROUP = "default";
const MAX_GAIN = 4;
const WHITE = "#ffffff";

const withMembers = (objects = []) => objects.flatMap((each) => [each, ...withMembers(each.objects)]);

/** The layers of a scene's `light_groups` pass, in the film's order. */
function lightGroups({ render, environment, lights, objects }) {
  if (!render.passes.includes("light_groups")) return [];
  const named = [environment, ...lights, ...withMembers(objects)].map((each) => each?.light_group);
  return [...new Set([DEFAULT_GROUP, ...named.filter(Boolean).sort()])];
}

function groupControls(name, onChange) {
  const readout = h("span.readout");
  const gain = h("input", { type: "range", min: 0, max: MAX_GAIN, step: 0.05, oninput: changed });
  const color = h("input", { type: "color", "aria-label": `Colour of ${name}`, oninput: changed });
  const show = () => setChildren(readout, `×${gain.valueAsNumber.toFixed(2)}`);

  function changed() {
    show();
    onChange();
  }

  function reset() {
    [gain.value, color.value] = [1, WHITE];
    show();
  }

  reset();
  return {
    reset,
    node: h(".light-group", field(name, gain), readout, color),
    entry() {
      if (color.value !== WHITE) return `${name}:${gain.value}*${color.value}`;
      return gain.valueAsNumber === 1 ? null : `${name}:${gain.value}`;
    },
  };
}

export function lightControls(onChange) {
  let groups = [];
  const node = h("fieldset.toolbar.lights", { hidden: true, "aria-label": "Lights" });

  function reset() {
    groups.forEach((group) => group.reset());
    onChange();
  }

  return {
    node,
    /** The value of the `lights` parameter. */
    query: () => groups.flatMap((group) => group.entry() ?? []).join(","),
    /** Shows the groups that all of the scenes have. */
    offer(scenes) {
      const [first, ...others] = scenes.map(lightGroups);
      const shared = first.filter((name) => others.every((all) => all.includes(name)));
      groups = shared.map((name) => groupControls(name, onChange));
      const nodes = groups.map((group) => group.node);
      setChildren(node, nodes, iconButton("Reset lights", "refresh", reset));
      node.hidden = !shared.length;
    },
  };
}
