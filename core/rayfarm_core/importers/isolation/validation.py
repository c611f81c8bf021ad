"""Validates a parser's result. The kernel checks no bounds, so every index is checked here."""

from functools import cache
from typing import Annotated, Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.animation import rig
from rayfarm_core.importers.animation.stage import rig as stage_rig
from rayfarm_core.importers.errors import check_indices, error_context, is_finite
from rayfarm_core.importers.model import ImportedMaterial, ImportedModel
from rayfarm_core.importers.parts import ImportedCamera, ImportedEnvironment, ModelPart
from rayfarm_core.resources import Image, Mesh

CLASSES = (
    Mesh,
    Image,
    ModelPart,
    ImportedCamera,
    ImportedEnvironment,
    *rig.CLASSES,
    *stage_rig.CLASSES,
)


def validate_model(result: dict[str, Any]) -> ImportedModel:
    with error_context():
        images = {image.key: validate_image(image) for image in result["images"].values()}
        materials = {}
        for name, fields in result["materials"].items():
            with error_context(f'material "{name}"'):
                emission = _parse("emission", fields.get("emission", (0, 0, 0)))
                material = _parse("material", fields["material"])
                materials[name] = ImportedMaterial(
                    **fields | {"material": material, "emission": emission}
                )
        with error_context("a light"):
            lights = [_parse("light", light) for light in result["lights"]]
        light_nodes = [
            (*path, light.name) for path, light in zip(result["light_nodes"], lights, strict=True)
        ]
        paths = [*(part.names for part in result["parts"]), *light_nodes]
        model = ImportedModel(
            parts=result["parts"],
            materials=materials,
            images=images,
            cameras=result["cameras"],
            lights=lights,
            background=result["background"] and _parse("emission", result["background"]),
            ambient=result["ambient"] and _parse("emission", result["ambient"]),
            up_axis=result["up_axis"],
            variants=result["variants"],
            light_nodes=light_nodes,
            nodes=list(dict.fromkeys(name for path in paths for name in path)),
            warnings=result["warnings"],
            ignored=result["ignored"],
            rig=result["rig"],
            environment=result["environment"],
            light_profiles=result["light_profiles"],
        )
        for profile in model.light_profiles.values():
            _check_array(
                profile, "a light's profile", ["float64"], (len(profile), profile.shape[-1])
            )
        _check_geometry(model)
    return model


def validate_image(image: Image) -> Image:
    kinds = "uint8", "uint16", "float32"
    _check_array(image.texels, "an image", kinds, (*image.texels.shape[:2], 4))
    return image


def _check_geometry(model: ImportedModel) -> None:
    meshes = {part.mesh for part in model.parts}
    for mesh in filter(None, meshes | set(model.rig.meshes if model.rig else ())):
        _check_mesh(mesh)
    if model.parts:
        matrices = np.concatenate([part.to_model for part in model.parts])
        _check_array(matrices, "a transform", ["float64"], (len(matrices), 4, 4))
        if np.abs(matrices).max() > 1e30 or not deterministic_math.determinant(matrices).all():
            raise AssetError("has a transform that is too large or too small to use")
    for camera in model.cameras:
        _check_array(camera.to_model, "a camera's transform", ["float64"], (4, 4))
        halves = camera.half_height, camera.half_width or 1, camera.aspect or 1
        if min(halves) <= 0 or not 0 <= camera.near < (camera.far or np.inf):
            raise AssetError(f'the camera "{camera.name}" has no field of view or no depth range')


def _check_mesh(mesh: Mesh) -> None:
    count = len(mesh.positions)
    _check_array(mesh.positions, "positions", ["float32", "float64"], (count, 3))
    _check_array(mesh.faces, "faces", ["int32"], (len(mesh.faces), 3))
    check_indices(mesh.faces, count)
    attributes = [("normals", mesh.normals, 3), ("colours", mesh.colors, 4)]
    attributes += [("tangents", mesh.tangents, 4)]
    attributes += [("texture coordinates", uvs, 2) for uvs in mesh.uvs]
    for what, values, width in attributes:
        if values is not None:
            _check_array(values, what, ["float32"], (count, width))


def _check_array(array: np.ndarray, what: str, dtypes: Any, shape: tuple[int, ...]) -> None:
    if array.shape != shape or array.dtype.name not in dtypes or not array.size:
        raise AssetError(f"has {what} of shape {array.shape}, where {shape} is needed")
    if array.dtype.kind == "f" and not is_finite(array):
        raise AssetError(f"has a number that is not finite in {what}")


def _parse(kind: str, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return _adapters()[kind].validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise AssetError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


@cache
def _adapters() -> dict[str, Any]:
    """Build the validators on first use, so that the subprocess never imports pydantic."""
    from pydantic import TypeAdapter

    from rayfarm_core.scene import Light
    from rayfarm_core.scene.materials import InlineMaterial
    from rayfarm_core.scene.textures import ColorOrTexture
    from rayfarm_core.scene.values import by_type

    return {
        "material": TypeAdapter(InlineMaterial),
        "light": TypeAdapter(Annotated[Light, by_type(Light)]),
        "emission": TypeAdapter(ColorOrTexture),
    }
