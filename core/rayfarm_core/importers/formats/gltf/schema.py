"""The types of the glTF properties that the importer reads, and JSON objects that enforce them.

A property of the wrong type, or a missing one, raises an AssetError when it is read. So it costs
only the camera or material that holds it, and any other exception is a bug in the importer.
"""

import math
from collections.abc import Callable
from typing import Any, NoReturn

from rayfarm_core.errors import AssetError

Converter = Callable[[Any], Any]  # Returns the value as the importer uses it, or an `_Invalid`.


class _Invalid(str):
    """Stands in for a value of the wrong type. Its text says what the value should be."""


class JsonObject(dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if isinstance(value, _Invalid):
            raise AssetError(f'has a value of "{key}" that is not {value}')
        return value

    def __missing__(self, key: str) -> NoReturn:
        raise AssetError(f'has no "{key}"')

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _integer(value: Any) -> Any:
    return value if type(value) is int and abs(value) < 2**53 else _Invalid("a whole number")


def _number(value: Any) -> Any:
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return _Invalid("a number")


def _string(value: Any) -> Any:
    return value if isinstance(value, str) else _Invalid("a string")


def _list(item: Converter, *lengths: int) -> Converter:
    def convert(value: Any) -> Any:
        if not isinstance(value, list) or (lengths and len(value) not in lengths):
            return _Invalid(f"a list of {lengths[0]}" if lengths else "a list")
        items = [item(each) for each in value]
        invalid = next((each for each in items if isinstance(each, _Invalid)), None)
        return _Invalid(f"a list in which each item is {invalid}") if invalid else items

    return convert


def _color(value: Any) -> Any:
    """Accept one number for grey, as some exporters write it."""
    return _list(_number, 3, 4, 1)(value) if isinstance(value, list) else _number(value)


def _object(**properties: Converter) -> Converter:
    """Properties that are not listed pass unchecked, and a null counts as absent."""

    def convert(value: Any) -> Any:
        if not isinstance(value, dict):
            return _Invalid("an object")
        return JsonObject(
            (key, properties[key](item) if key in properties else item)
            for key, item in value.items()
            if item is not None
        )

    return convert


def _objects(**properties: Converter) -> Converter:
    return _list(_object(**properties))


def _attributes(value: Any) -> Any:
    valid = isinstance(value, dict) and all(type(index) is int for index in value.values())
    return JsonObject(value) if valid else _Invalid("an object of whole numbers")


def _index(value: Any) -> Any:
    """Accept any scalar: `item_at` refuses a wrong one, with a message that names the list."""
    return _Invalid("a whole number") if isinstance(value, list | dict) else value


def _slots(*stems: str, factor: Converter = _number) -> dict[str, Converter]:
    """Return the properties of material inputs that have a factor and a texture."""
    return {f"{s}Factor": factor for s in stems} | {f"{s}Texture": _TEXTURE_INFO for s in stems}


_VEC2 = _list(_number, 2)
_TEXTURE_TRANSFORM = _object(offset=_VEC2, scale=_VEC2, rotation=_number, texCoord=_integer)
_TEXTURE_INFO = _object(
    index=_index,
    texCoord=_integer,
    scale=_number,
    extensions=_object(KHR_texture_transform=_TEXTURE_TRANSFORM),
)
_MATERIALS = _objects(
    name=str,
    pbrMetallicRoughness=_object(
        **_slots("baseColor", factor=_color),
        metallicFactor=_number,
        roughnessFactor=_number,
        metallicRoughnessTexture=_TEXTURE_INFO,
    ),
    normalTexture=_TEXTURE_INFO,
    alphaCutoff=_number,
    **_slots("emissive", factor=_color),
    extensions=_object(
        KHR_materials_anisotropy=_object(
            anisotropyStrength=_number, anisotropyRotation=_number, anisotropyTexture=_TEXTURE_INFO
        ),
        KHR_materials_clearcoat=_object(
            **_slots("clearcoat", "clearcoatRoughness"), clearcoatNormalTexture=_TEXTURE_INFO
        ),
        KHR_materials_diffuse_transmission=_object(
            **_slots("diffuseTransmission"), **_slots("diffuseTransmissionColor", factor=_color)
        ),
        KHR_materials_dispersion=_object(dispersion=_number),
        KHR_materials_emissive_strength=_object(emissiveStrength=_number),
        KHR_materials_ior=_object(ior=_number),
        KHR_materials_iridescence=_object(
            **_slots("iridescence"),
            iridescenceIor=_number,
            iridescenceThicknessMinimum=_number,
            iridescenceThicknessMaximum=_number,
            iridescenceThicknessTexture=_TEXTURE_INFO,
        ),
        KHR_materials_pbrSpecularGlossiness=_object(
            **_slots("diffuse", "specular", factor=_color),
            glossinessFactor=_number,
            specularGlossinessTexture=_TEXTURE_INFO,
        ),
        KHR_materials_sheen=_object(
            **_slots("sheenColor", factor=_color), **_slots("sheenRoughness")
        ),
        KHR_materials_specular=_object(
            **_slots("specular"), **_slots("specularColor", factor=_color)
        ),
        KHR_materials_transmission=_object(**_slots("transmission")),
        KHR_materials_volume=_object(
            thicknessFactor=_number, attenuationColor=_color, attenuationDistance=_number
        ),
    ),
)
_SOURCE = _object(source=_index)
_IN_VIEW = {"bufferView": _index, "byteOffset": _integer, "componentType": _integer}
_IN_BUFFER = dict.fromkeys(["buffer", "byteOffset", "byteLength", "byteStride"], _integer)
_MESHOPT = _object(**_IN_BUFFER, count=_integer, mode=_string, filter=_string)
_LENS = _object(**dict.fromkeys(["xmag", "ymag", "yfov", "aspectRatio", "znear", "zfar"], _number))
_PRIMITIVES = _objects(
    attributes=_attributes,
    indices=_index,
    material=_index,
    mode=_integer,
    targets=_list(_attributes),
    extensions=_object(
        KHR_draco_mesh_compression=_object(bufferView=_index, attributes=_attributes),
        KHR_materials_variants=_object(mappings=_objects(material=_index, variants=_list(_index))),
    ),
)
_LIGHTS = _objects(
    name=str,
    color=_color,
    intensity=_number,
    spot=_object(innerConeAngle=_number, outerConeAngle=_number),
)

typed_root = _object(
    asset=_object(),
    accessors=_objects(
        **_IN_VIEW,
        count=_integer,
        sparse=_object(count=_integer, indices=_object(**_IN_VIEW), values=_object(**_IN_VIEW)),
    ),
    animations=_objects(
        name=str,
        channels=_objects(sampler=_index, target=_object(node=_index)),
        samplers=_objects(input=_index, output=_index),
    ),
    buffers=_objects(uri=_string, byteLength=_integer),
    bufferViews=_objects(
        **_IN_BUFFER,
        extensions=_object(EXT_meshopt_compression=_MESHOPT, KHR_meshopt_compression=_MESHOPT),
    ),
    cameras=_objects(name=str, perspective=_LENS, orthographic=_LENS),
    extensions=_object(
        KHR_lights_punctual=_object(lights=_LIGHTS),
        KHR_materials_variants=_object(variants=_objects(name=str)),
    ),
    extensionsRequired=_list(str),
    extensionsUsed=_list(str),
    images=_objects(uri=_string, bufferView=_index),
    materials=_MATERIALS,
    meshes=_objects(name=str, primitives=_PRIMITIVES, weights=_list(_number)),
    nodes=_objects(
        name=str,
        children=_list(_index),
        mesh=_index,
        skin=_index,
        weights=_list(_number),
        extensions=_object(
            EXT_mesh_gpu_instancing=_object(attributes=_attributes),
            KHR_lights_punctual=_object(),
            KHR_node_visibility=_object(),
        ),
    ),
    samplers=_objects(wrapS=_index, wrapT=_index),
    scenes=_objects(nodes=_list(_index)),
    skins=_objects(joints=_list(_index), inverseBindMatrices=_index),
    textures=_objects(
        source=_index,
        extensions=_object(
            EXT_texture_webp=_SOURCE, KHR_texture_basisu=_SOURCE, MSFT_texture_dds=_SOURCE
        ),
    ),
)
