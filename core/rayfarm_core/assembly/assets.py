"""Loads the models and images of one frame, and shares one Shader among equal ones."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any, Literal

from rayfarm_core import importers
from rayfarm_core.assembly.prefetch import ModelFile
from rayfarm_core.assembly.world import Rgb, Shader
from rayfarm_core.cache import Cache
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.normals import flat_shaded, smooth_by_angle, smooth_shaded
from rayfarm_core.importers.conversion.normal_maps import with_z
from rayfarm_core.importers.files import AssetIndex
from rayfarm_core.importers.instances import InstanceTable
from rayfarm_core.importers.isolation.parallel import load_all
from rayfarm_core.lut import Lut
from rayfarm_core.resources import Assets, Grid, Image, Mesh
from rayfarm_core.scene import Material, Mix, Phong, Texture, Ward, textures_of
from rayfarm_core.scene.textures import (
    AT_MOST_ONE,
    AnyTexture,
    BaseTexture,
    images_in,
    nested_textures,
    scaled,
    upper_bound,
)
from rayfarm_core.scene.udim import files_among, is_udim


def suffix(file: str) -> str:
    return PurePosixPath(file).suffix.lower()


def _divided(color: Rgb | AnyTexture, divisor: float) -> Rgb | AnyTexture:
    if isinstance(color, BaseTexture) and not isinstance(color, Texture):
        return scaled(color, (1 / divisor, 1 / divisor, 1 / divisor))
    r, g, b = (channel / divisor for channel in upper_bound(color))
    return (
        color.model_copy(update={"scale": (r, g, b)}) if isinstance(color, Texture) else (r, g, b)
    )


class FrameAssets:
    def __init__(self, files: Assets, cache: Cache, cores: int) -> None:
        self.files = AssetIndex.of(files)
        self.cache = cache
        self.images: dict[str, Image] = {}  # Those that some shader uses.
        self.sources: set[str] = set()
        self.models: dict[str, importers.ImportedModel] = {}
        self.warnings: list[str] = []
        self.has_udim = False
        self.in_object_space: set[Shader] = set()  # Those whose textures read that position.
        self._shaders: dict[tuple[object, ...], Shader] = {}
        self._loaded: dict[ModelFile, importers.ImportedModel] = {}
        self._cores = cores
        self._prefetched: dict[ModelFile | str, Future[Any]] | None = None

    def prefetch(self, files: Iterable[ModelFile | str]) -> None:
        """Load files in parallel, once. An error is raised only when its file is asked for."""
        if self._prefetched is None:
            loads = {file: partial(self._load, file) for file in self._with_tiles(files)}
            self._prefetched = load_all(loads, self._cores)

    def _with_tiles(self, files: Iterable[ModelFile | str]) -> Iterator[ModelFile | str]:
        for file in dict.fromkeys(files):
            yield from files_among(file, self.files) if isinstance(file, str) else [file]

    def _load(self, file: ModelFile | str) -> Any:
        if self._prefetched and file in self._prefetched:
            return self._prefetched[file].result()
        name = file if isinstance(file, str) else file.name
        if name not in self.files and is_udim(name):
            raise AssetError(f"{name}: only a texture can be a UDIM set")
        if isinstance(file, str):
            return importers.load_image(file, self.files, self.cache)
        options = {"allow_missing": file.allow_missing, "textures": file.textures}
        return importers.load_model(
            file.name, self.files, self.cache, **options, variant=file.variant
        )

    def image(self, file: str) -> Image:
        image = self._load(file)
        self.sources.add(self.files[file].sha256)
        return image

    def light_profile(self, file: str) -> Floats:
        for model in self._loaded.values():
            if file in model.light_profiles:
                return model.light_profiles[file]
        profile = importers.load_light_profile(file, self.files, self.cache)
        self.sources.add(self.files[file].sha256)
        return profile

    def instances(self, file: str) -> InstanceTable:
        table = importers.load_instances(file, self.files, self.cache)
        self.sources.add(self.files[file].sha256)
        return table

    def for_other_frame(self) -> "FrameAssets":
        """Start afresh, so that what another frame loads stays out of this one's report."""
        return FrameAssets(self.files, self.cache, self._cores)

    def grid(self, file: str) -> Grid:
        grid = importers.load_grid(file, self.files, self.cache)
        self.sources.add(self.files[file].sha256)
        return grid

    def lut(self, file: str) -> Lut:
        texels = self.image(file).texels
        try:
            return Lut.from_image(texels)
        except AssetError as error:
            raise AssetError(f"{file}: {error}") from None

    def name_of(self, sha256: str) -> str | None:
        """Return the name of the asset with this content, if there is one."""
        return self._names.get(sha256)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {self.files[name].sha256: name for name in sorted(self.files, reverse=True)}

    def model(self, key: ModelFile) -> importers.ImportedModel:
        if key not in self._loaded:
            model = self._loaded[key] = self._load(key)
            self.sources |= model.sources
            if key.textures or key.name not in self.models:
                self.models[key.name] = model
        return self._loaded[key]

    def with_smoothing(
        self, mesh: Mesh | None, smooth: bool | float | None, file: str
    ) -> Mesh | None:
        if mesh is None or smooth is None:
            return mesh
        if not smooth:
            return flat_shaded(mesh)
        if smooth is not True:
            return self.cache.get(
                ("smooth by angle", mesh.key, smooth),
                lambda: smooth_by_angle(mesh, smooth),
                lambda made: 4 * made.positions.nbytes + made.faces.nbytes,
                self.models[file].sources,
            )
        # A plain PLY shares its vertices already, so any that it splits mark a crease.
        shared = (
            suffix(file) == ".ply" and not mesh.uvs and len(mesh.positions) < 3 * len(mesh.faces)
        )
        return self.cache.get(
            ("smooth", mesh.key, shared),
            lambda: smooth_shaded(mesh, weld=not shared),
            lambda made: 2 * made.positions.nbytes + made.faces.nbytes,
            self.models[file].sources,
        )

    def shader(self, wanted: Shader, label: str, images: Mapping[str, Image]) -> Shader:
        """Return the shared shader equal to `wanted`, and load its textures.

        `label` names the material in warnings. `images` are a model's, and come before files.
        """
        key = tuple(vars(wanted).values())
        if key not in self._shaders:
            for _, texture in [*images_in(wanted.material), *images_in(wanted.emission)]:
                self._load_texture(texture.file, images)
            material = self._prepared(wanted.material, label)
            same = material is wanted.material
            self._shaders[key] = wanted if same else dataclasses.replace(wanted, material=material)
            textures = [*nested_textures(material), *nested_textures(wanted.emission)]
            if any(texture.space == "object" for _, texture in textures):
                self.in_object_space.add(self._shaders[key])
        return self._shaders[key]

    def _load_texture(self, file: str, images: Mapping[str, Image]) -> None:
        self.has_udim |= is_udim(file)
        for name in (
            (files_among(file, images) or files_among(file, self.files))
            if is_udim(file)
            else [file]
        ):
            if name not in self.images:
                self.images[name] = images.get(name) or self.image(name)

    def _prepared(self, material: Material, label: str) -> Material:
        self._warn_of_clamping(material, label)
        if isinstance(material, Mix):
            a, b = (self._prepared(side, label) for side in material.sides)
            return material.model_copy(update={"a": a, "b": b})
        return self._with_full_normal_maps(self._energy_conserving(material, label))

    def with_culling(self, shader: Shader, culling: Literal["camera", "all", "outline"]) -> Shader:
        """Return the shared shader that differs from one of `shader`'s results only in culling."""
        culled = dataclasses.replace(shader, culling=culling)
        culled = self._shaders.setdefault(tuple(vars(culled).values()), culled)
        if shader in self.in_object_space:
            self.in_object_space.add(culled)
        return culled

    def _warn_of_clamping(self, material: Material, label: str) -> None:
        for name, texture in textures_of(material):
            is_bounded = name == "bump" or AT_MOST_ONE in type(material).model_fields[name].metadata
            if max(texture.bound) > 1 and is_bounded:
                cause = "`scale`" if isinstance(texture, Texture) else "largest value"
                self.warnings.append(
                    f"{label}: `{name}` is at most 1, so where its texture's {cause} of "
                    f"{max(texture.bound):g} gives more, it is 1"
                )

    def _with_full_normal_maps(self, material: Material) -> Material:
        """Replace each normal map that stores only X and Y by one that has Z too."""
        changes = {}
        for name, texture in textures_of(material):
            if name.endswith("normal") and (file := self._full_normal_map(texture.file)):
                changes[name] = texture.model_copy(update={"file": file})
        return material.model_copy(update=changes) if changes else material

    def _full_normal_map(self, file: str) -> str | None:
        """Return the name of a normal map's copy with Z, or None if it needs none."""
        rebuilt = {name: self._with_z(self.images[name]) for name in files_among(file, self.images)}
        if not any(rebuilt.values()):
            return None
        for name, image in rebuilt.items():
            self.images[f"{name}:with z"] = image or self.images[name]
        return f"{file}:with z"

    def _with_z(self, stored: Image) -> Image | None:
        return self.cache.get(
            ("normal map", stored.key),
            partial(with_z, stored),
            lambda made: made.texels.nbytes if made else 100,
            self.sources,
        )

    def _energy_conserving(self, material: Material, label: str) -> Material:
        if not isinstance(material, Ward | Phong):
            return material
        names = ["diffuse", "specular"] + ["transmission"] * isinstance(material, Phong)
        lobes = {name: getattr(material, name) for name in names}
        total = max(map(math.fsum, zip(*map(upper_bound, lobes.values()), strict=True)))
        if total <= 1 + 1e-6:
            return material
        self.warnings.append(
            f"{label}: the {material.type} coefficients sum to {total:.4g}, which would create "
            "light, so they were scaled down to sum to 1"
        )
        return material.model_copy(update={n: _divided(c, total) for n, c in lobes.items()})
