"""Loads the models and images of one frame, and shares one Shader among equal ones."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any, Literal

from rayfarm_core import importers
from rayfarm_core.assembly.prefetch import ModelFile
from rayfarm_core.assembly.world import Rgb, Shader
from rayfarm_core.cache import Cache
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.normals import flat_shaded, smooth_by_angle, smooth_shaded
from rayfarm_core.importers.conversion.normal_maps import with_z
from rayfarm_core.importers.files import AssetIndex
from rayfarm_core.importers.isolation.parallel import load_all
from rayfarm_core.resources import Assets, Image, Mesh
from rayfarm_core.scene import Material, Phong, Texture, Ward, textures_of
from rayfarm_core.scene.textures import AT_MOST_ONE


def suffix(file: str) -> str:
    return PurePosixPath(file).suffix.lower()


def max_color(color: Rgb | Texture) -> Rgb:
    """Return the upper bound of a colour or texture, taking a texel to be at most 1."""
    return color.scale if isinstance(color, Texture) else color


def _divided(color: Rgb | Texture, divisor: float) -> Rgb | Texture:
    r, g, b = (channel / divisor for channel in max_color(color))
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
        self._shaders: dict[tuple[object, ...], Shader] = {}
        self._loaded: dict[ModelFile, importers.ImportedModel] = {}
        self._cores = cores
        self._prefetched: dict[ModelFile | str, Future[Any]] | None = None

    def prefetch(self, files: Iterable[ModelFile | str]) -> None:
        """Load files in parallel, once. An error is raised only when its file is asked for."""
        if self._prefetched is None:
            loads = {file: partial(self._load, file) for file in files}
            self._prefetched = load_all(loads, self._cores)

    def _load(self, file: ModelFile | str) -> Any:
        if self._prefetched and file in self._prefetched:
            return self._prefetched[file].result()
        if isinstance(file, str):
            return importers.load_image(file, self.files, self.cache)
        options = {"allow_missing": file.allow_missing, "textures": file.textures}
        return importers.load_model(file.name, self.files, self.cache, **options)

    def image(self, file: str) -> Image:
        image = self._load(file)
        self.sources.add(self.files[file].sha256)
        return image

    def light_profile(self, file: str) -> Floats:
        profile = importers.load_light_profile(file, self.files, self.cache)
        self.sources.add(self.files[file].sha256)
        return profile

    def name_of(self, sha256: str) -> str | None:
        """Return the name of the asset with this content, if there is one."""
        return self._names.get(sha256)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {self.files[name].sha256: name for name in sorted(self.files, reverse=True)}

    def model(self, file: str, *, allow_missing: bool, textures: bool) -> importers.ImportedModel:
        key = ModelFile(file, allow_missing, textures)
        if key not in self._loaded:
            model = self._loaded[key] = self._load(key)
            self.sources |= model.sources
            if textures or file not in self.models:
                self.models[file] = model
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
            textures = [texture for _, texture in textures_of(wanted.material)]
            for texture in [*textures, wanted.emission]:
                if isinstance(texture, Texture) and texture.file not in self.images:
                    self.images[texture.file] = images.get(texture.file) or self.image(texture.file)
            self._warn_of_clamping(wanted.material, label)
            material = self._with_full_normal_maps(self._energy_conserving(wanted.material, label))
            same = material is wanted.material
            self._shaders[key] = wanted if same else dataclasses.replace(wanted, material=material)
        return self._shaders[key]

    def with_culling(self, shader: Shader, culling: Literal["camera", "all", "outline"]) -> Shader:
        """Return the shared shader that differs from one of `shader`'s results only in culling."""
        culled = dataclasses.replace(shader, culling=culling)
        return self._shaders.setdefault(tuple(vars(culled).values()), culled)

    def _warn_of_clamping(self, material: Material, label: str) -> None:
        for name, texture in textures_of(material):
            if max(texture.scale) > 1 and AT_MOST_ONE in type(material).model_fields[name].metadata:
                self.warnings.append(
                    f"{label}: `{name}` is at most 1, so where its texture's `scale` of "
                    f"{max(texture.scale):g} gives more, it is 1"
                )

    def _with_full_normal_maps(self, material: Material) -> Material:
        """Replace each normal map that stores only X and Y by one that has Z too."""
        changes = {}
        for name, texture in textures_of(material):
            if name.endswith("normal"):
                stored = self.images[texture.file]
                image = self.cache.get(
                    ("normal map", stored.key),
                    partial(with_z, stored),
                    lambda made: made.texels.nbytes if made else 100,
                    self.sources,
                )
                if image:
                    self.images[image.key] = image
                    changes[name] = texture.model_copy(update={"file": image.key})
        return material.model_copy(update=changes) if changes else material

    def _energy_conserving(self, material: Material, label: str) -> Material:
        if not isinstance(material, Ward | Phong):
            return material
        names = ["diffuse", "specular"] + ["transmission"] * isinstance(material, Phong)
        lobes = {name: getattr(material, name) for name in names}
        total = max(map(math.fsum, zip(*map(max_color, lobes.values()), strict=True)))
        if total <= 1 + 1e-6:
            return material
        self.warnings.append(
            f"{label}: the {material.type} coefficients sum to {total:.4g}, which would create "
            "light, so they were scaled down to sum to 1"
        )
        return material.model_copy(update={n: _divided(c, total) for n, c in lobes.items()})
