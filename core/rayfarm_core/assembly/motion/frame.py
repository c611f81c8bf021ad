"""The motion of a whole frame: of its shapes, its lights and its camera."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.cameras import choose_camera
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.lights import resolve_light, transform_light
from rayfarm_core.assembly.motion.models import ModelMotion
from rayfarm_core.assembly.motion.shapes import shape_motion
from rayfarm_core.assembly.motion.shutter import Shutter, offsets_of
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats

_PIXEL_TOLERANCE = 0.05
_TOLERANCE = 1e-3  # Of a direction, and of any other value relative to how far it moves.


def _light_values(light: fmt.Light) -> Floats:
    fields = vars(light)
    is_round = not (fields.get("ies") or "size" in fields)
    up = (0, 0, 0) if is_round else fields["up"]
    size = *fields.get("size", (0, 0)), 0
    return np.array([fields["direction"], up, fields.get("position", (0, 0, 0)), size], float)


def _light_tolerance(reach: Floats) -> Floats:
    return _TOLERANCE * np.r_[1, 1, reach[2:].max(axis=1)][:, None]


def _camera_values(camera: Camera) -> Floats:
    """Return rows of the three axes and the image's center, in pixels, and then of lengths."""
    pixels = max(camera.cx, camera.cy, 1) if camera.orthographic else camera.fy
    lens = camera.aperture_radius, camera.focus_distance * bool(camera.aperture_radius), 0
    in_pixels = [*camera.to_world[:3, :3].T * pixels, (camera.cx, camera.cy, camera.fy)]
    return np.array([*in_pixels, camera.to_world[:3, 3], lens])


def _camera_tolerance(reach: Floats) -> Floats:
    return np.r_[[_PIXEL_TOLERANCE] * 4, _TOLERANCE * reach[4:].max(axis=1)][:, None]


class FrameMotion:
    """Samples a frame whose shutter is open for some time."""

    def __init__(self, scene: fmt.Scene, evaluated: EvaluatedScene) -> None:
        self._evaluated, self._shutter = evaluated, Shutter(scene, evaluated)
        self._models = {each: ModelMotion(self._shutter, each) for each in evaluated.placed_models}

    def moving(
        self, instances: ObjectInstances, turn: Callable[[float], Floats] | None
    ) -> ObjectInstances:
        """Add their motion to instances that no turntable has turned yet. `turn` takes frames."""
        frames = self._shutter.frames
        at_offset = (lambda offset: turn(offset * frames)) if turn else None
        model = self._models[instances.model] if instances.model else None
        with np.errstate(all="ignore"):
            motion = shape_motion(self._shutter, instances, model, at_offset)
        return dataclasses.replace(instances, motion=motion) if motion else instances

    def _keys(
        self, label: str, at: Callable[[float], Any], values: Any, tolerance: Any
    ) -> list[Any]:
        at = functools.cache(at)
        steps = self._shutter.count_steps(label, lambda offset: values(at(offset)), tolerance)
        return [at(offset) for offset in offsets_of(steps)] if steps else []

    def _lights(self) -> Iterator[tuple[str, Callable[[float], fmt.Light] | None]]:
        """Yield each of the World's lights as a function of the offset, or None if it is still."""
        shutter = self._shutter
        for index, light in enumerate(self._evaluated.scene.lights):
            path = "lights", index
            at = functools.partial(shutter.value_at, light, path)
            yield fmt.format_path(path), at if shutter.changes(path) else None
        for placed, model in self._models.items():

            def light_at(light: int, copy: int, offset: float, model: ModelMotion = model) -> Any:
                return transform_light(
                    model.posed(offset).lights[light], model.matrices(offset)[copy]
                )

            label = fmt.format_path(self._evaluated.objects[placed.object_indices[0]].path)
            for light_index in placed.light_indices:
                for copy in range(len(model.matrices(0.0))):
                    at = functools.partial(light_at, light_index, copy)
                    yield label, at if model.is_moved or model.changes else None

    def light_keys(self) -> dict[int, list[fmt.Light]]:
        found = {}
        for index, (label, at) in enumerate(self._lights()):
            if at:
                resolved = functools.partial(lambda at, offset: resolve_light(at(offset)), at)
                found[index] = self._keys(label, resolved, _light_values, _light_tolerance)
        return {index: keys for index, keys in found.items() if keys}

    def camera_keys(self, subject: Callable[[], Floats]) -> list[Camera]:
        evaluated, shutter = self._evaluated, self._shutter
        own = evaluated.scene.camera
        model = self._models[evaluated.camera_model] if evaluated.camera_model else None

        def camera_at(offset: float) -> Camera:
            if own:
                camera = shutter.value_at(own, ("camera",), offset)
                scene = evaluated.scene.model_copy(update={"camera": camera})
                return choose_camera(dataclasses.replace(evaluated, scene=scene), subject)
            assert model
            of_model = model.with_model_camera(evaluated.camera, offset)
            return choose_camera(dataclasses.replace(evaluated, camera=of_model), subject)

        if not (
            shutter.changes(("camera",)) if own else model and (model.is_moved or model.changes)
        ):
            return []
        return self._keys("camera", camera_at, _camera_values, _camera_tolerance)
