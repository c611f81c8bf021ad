"""What a film must know of its scene, to put its sums together as an image."""

from dataclasses import dataclass, replace
from typing import Any, Self

DEFAULT_LIGHT_GROUP = "default"
LIGHT_LAYER_PREFIX = "light."  # Of a light group's EXR channels and NPZ array.

# Along one axis of the frame, in pixels: where a shadow starts, is full, starts to fall, and ends.
Ramp = tuple[float, float, float, float]


@dataclass(frozen=True)
class Compositing:
    light_groups: tuple[str, ...] = ()  # If the film has that pass. The default group is first.
    background_group: int = 0  # Of what the camera sees behind a shadow catcher.
    backdrop: tuple[float, float, float] | None = None  # If pictures must not tone map it.
    is_opaque: bool = False  # Whether the image has no alpha, even if the film has coverage.
    shadow_strength: float = 1.0
    shadow_fade: tuple[Ramp, Ramp] | None = None  # Across and down.
    has_media: bool = False  # If so, a pixel may hold light that its coverage does not account for.

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{name: _as_tuples(value) for name, value in fields.items()})

    def subsampled(self, x: int, y: int, stride: int) -> Self:
        """Describe the image that has every `stride`th pixel, from (x, y) on."""
        if not self.shadow_fade:
            return self
        ramps = [
            [(each - start - 0.5) / stride + 0.5 for each in ramp]
            for ramp, start in zip(self.shadow_fade, (x, y), strict=True)
        ]
        return replace(self, shadow_fade=_as_tuples(ramps))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
