"""Reads the inputs that all of UsdLux's lights have."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pxr import UsdLux

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers.formats.usd.timeline import Timeline

_TELLING_INPUTS = "intensity", "exposure", "color", "texture:file"


class LightInputs:
    def __init__(self, prim: Any, timeline: Timeline) -> None:
        self.prim, self.timeline = prim, timeline

    def name(self, name: str) -> str:
        """Return the name of an input's attribute. Before USD 21.02 it had no prefix."""
        is_old = any(map(self._is_authored, _TELLING_INPUTS)) and self._is_authored(name)
        return name if is_old and not self._is_authored(f"inputs:{name}") else f"inputs:{name}"

    def value(self, name: str) -> Any:
        return self.timeline.value(self.prim.GetAttribute(self.name(name)))

    def vector(self, name: str, default: ArrayLike) -> Floats:
        return self.timeline.vector(self.prim, self.name(name), default)

    def number(self, name: str, default: float = 0) -> float:
        return float(self.vector(name, default)[0])

    def radiance(self) -> Floats:
        """Return the radiance of the light's surface, before any `normalize`."""
        color = self.vector("color", (1, 1, 1))
        if self.number("enableColorTemperature"):
            kelvin = self.number("colorTemperature", 6500)
            color = color * np.array(UsdLux.BlackbodyTemperatureAsRgb(kelvin))
        gain = self.number("intensity", 1) * deterministic_math.power(2, self.number("exposure"))
        return np.maximum(color * gain, 0)

    def _is_authored(self, name: str) -> bool:
        attribute = self.prim.GetAttribute(name)
        return bool(attribute and attribute.HasAuthoredValue())
