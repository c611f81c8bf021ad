"""Warns of light that the chosen integrator cannot carry, and names the object in its way."""

from collections.abc import Callable, Iterator, Sequence

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.caustics import caustics_obstacle
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.hull import encloses
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.shaders import refracts
from rayfarm_core.assembly.world import World
from rayfarm_core.scene.materials import mixed_materials

_MAX_SPECULAR_ROUGHNESS = 0.03  # Up to this, paths almost never find a light through the lobe.
_MAX_FIREFLY_ROUGHNESS = 0.1  # Up to this, a small light comes through glass only as fireflies.
_MIN_FROSTED_ROUGHNESS = {"glass": 0.01, "principled": 0.023}  # Of a sheet.
_MIN_SUN_CONTRAST = 500  # Of an environment map's brightest texel to its mean.
_MAX_NAMED = 3
_MAX_TESTED = 64  # Lights and solids that are tested for one lying inside the other.


def _is_smooth(material: fmt.Material, max_roughness: float = _MAX_SPECULAR_ROUGHNESS) -> bool:
    roughness = vars(material).get("roughness", 0.0)
    return isinstance(roughness, float) and roughness <= max_roughness


def _is_mirror(material: fmt.Material) -> bool:
    is_metal = isinstance(material, fmt.Principled) and material.metallic == 1
    return (is_metal or isinstance(material, fmt.Mirror | fmt.Metal)) and _is_smooth(material)


def _is_sheet(material: fmt.Material) -> bool:
    fields = vars(material)
    return bool(fields.get("thin") or (fields.get("thin_walled") and fields.get("transmission")))


def _is_clear(material: fmt.Material) -> bool:
    return (refracts(material) or _is_sheet(material)) and _is_smooth(material)


def _is_barely_frosted_sheet(material: fmt.Material) -> bool:
    return (
        _is_sheet(material)
        and _is_smooth(material, _MAX_FIREFLY_ROUGHNESS)
        and vars(material)["roughness"] >= _MIN_FROSTED_ROUGHNESS[material.type]
    )


def _has_transparent_shadows(material: fmt.Material) -> bool:
    return refracts(material) and bool(vars(material).get("transparent_shadows"))


def _blocks_direct_light(material: fmt.Material) -> bool:
    is_smooth = _is_smooth(material, _MAX_FIREFLY_ROUGHNESS)
    return refracts(material) and is_smooth and not _has_transparent_shadows(material)


def _any_side(test: Callable[[fmt.Material], bool], instances: ObjectInstances) -> bool:
    return any(map(test, mixed_materials(instances.shader.material)))


def _casts_opaque_shadow(instances: ObjectInstances) -> bool:
    return instances.shader.visible.shadow and _any_side(_blocks_direct_light, instances)


def _name(instances: ObjectInstances, evaluated: EvaluatedScene, copy: int = 0) -> str:
    source = evaluated.objects[instances.object_indices[copy]]
    if isinstance(source.item, fmt.Model):
        return (
            f'"{source.item.name}" ({source.item.file})' if source.item.name else source.item.file
        )
    path = fmt.format_path(source.path)
    return f'"{source.item.name}" ({path})' if source.item.name else path


def _names(solids: Sequence[ObjectInstances], evaluated: EvaluatedScene) -> str:
    copies = [
        (each, copy) for each in solids for copy in range(min(len(each.to_world), _MAX_NAMED + 1))
    ]
    names = list(dict.fromkeys(_name(each, evaluated, copy) for each, copy in copies))
    return ", ".join(names[:_MAX_NAMED]) + (" and others" if len(names) > _MAX_NAMED else "")


def _enclosing(
    position: Sequence[float], solids: Sequence[ObjectInstances], evaluated: EvaluatedScene
) -> str | None:
    """Name a solid whose sphere, or the box around whose mesh, holds the point."""
    for each in solids[:_MAX_TESTED]:
        if (inside := encloses(each, position, evaluated.assets)).any():
            return _name(each, evaluated, int(inside.argmax()))
    return None


def _has_sun(world: World, assets: FrameAssets) -> bool:
    """Test whether the environment map has a texel so bright that paths find it as fireflies."""
    image = world.environment.image
    if image is None or image.texels.dtype.kind != "f" or not any(world.environment.color):
        return False

    def contrast() -> float:
        colors = image.texels[..., :3]
        return float(colors.max()) / max(float(colors.mean(dtype=float)), 1e-30)

    key = "contrast", image.key
    return assets.cache.get(key, contrast, lambda _: 200, assets.sources) > _MIN_SUN_CONTRAST


def _blocked_light_warnings(evaluated: EvaluatedScene, world: World, cause: str) -> Iterator[str]:
    if not (solids := [each for each in evaluated.instance_sets if _casts_opaque_shadow(each)]):
        return
    remedy = (
        f'{cause}, so give its material "transparent_shadows": true, or make a pane one `thin` '
        "sheet"
    )
    lamps = [light for light in world.lights if light.type in ("point", "spot")]
    enclosures = [
        _enclosing(vars(lamp)["position"], solids, evaluated) for lamp in lamps[:_MAX_TESTED]
    ]
    for lamp, solid in zip(lamps, enclosures, strict=False):
        if solid:
            light = f'the light "{lamp.name}"' if lamp.name else f"a {lamp.type} light"
            yield f"{solid}: solid glass keeps in {light}, which lies inside it; {remedy}"
    if world.environment.sun or any(light.type == "directional" for light in world.lights):
        source = "the sun"
    elif _has_sun(world, evaluated.assets):
        source = "the sun of the environment map, but for fireflies"
    elif not all(enclosures):
        source = "point and spot lights"
    else:
        return
    yield f"{_names(solids, evaluated)}: solid glass casts an opaque shadow from {source}; {remedy}"


def _frosted_sheet_warnings(evaluated: EvaluatedScene, world: World) -> Iterator[str]:
    sheets = [
        each
        for each in evaluated.instance_sets
        if each.shader.visible.shadow and _any_side(_is_barely_frosted_sheet, each)
    ]
    if sheets and (
        world.environment.sun
        or any(light.type in ("point", "spot", "directional") for light in world.lights)
        or _has_sun(world, evaluated.assets)
    ):
        yield (
            f"{_names(sheets, evaluated)}: a slightly rough sheet of glass passes a sun or a bulb "
            'only as fireflies; give its material "roughness": 0 for a clear window'
        )


def transport_warnings(evaluated: EvaluatedScene, world: World) -> Iterator[str]:
    method, instance_sets = world.render.integrator.type, evaluated.instance_sets
    mirrors = [each for each in instance_sets if _any_side(_is_mirror, each)]
    if method == "path" and (cause := caustics_obstacle(world)):
        yield from _blocked_light_warnings(evaluated, world, cause)
        yield from _frosted_sheet_warnings(evaluated, world)
        if mirrors and any(
            light.type in ("point", "spot", "directional") and not vars(light).get("radius")
            for light in world.lights
        ):
            yield (
                f"mirrors such as {mirrors[0].label} cast no light from point, spot and "
                f"directional lights: {cause}"
            )
    if method != "light_tracing":
        return
    if specular := mirrors + [each for each in instance_sets if _any_side(_is_clear, each)]:
        yield (
            "`light_tracing` cannot see mirrors or smooth glass directly, so those such as "
            f"{specular[0].label} look black; `path` and `photon` show them"
        )
    for each in instance_sets:
        visible = each.shader.visible
        if (
            _any_side(_has_transparent_shadows, each)
            or not visible.indirect == visible.shadow >= visible.camera
        ):
            yield (
                f"{each.label}: `light_tracing` has no shadow rays from the lights, so it ignores "
                "`transparent_shadows` and `visible.shadow`, and lights only what has "
                "`visible.indirect`; `path` and `photon` honour them"
            )
