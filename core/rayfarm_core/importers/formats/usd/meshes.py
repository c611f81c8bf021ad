"""Turns a Mesh prim into triangle meshes, one for each set of faces that has its own material."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from pxr import Usd, UsdGeom

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons
from rayfarm_core.geometry.subdivision.surface import FaceVaryingRule
from rayfarm_core.geometry.vertices import distinct, weld
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.animation.stage.deformation import Deformation
from rayfarm_core.importers.animation.stage.rig import DeformedMesh
from rayfarm_core.importers.bad_values import replace_bad_rows, triangulate_usable
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.usd import subdivision
from rayfarm_core.importers.formats.usd.errors import optional_prim
from rayfarm_core.importers.formats.usd.primvars import (
    Primvar,
    element_rows,
    find_primvar,
    read_primvar,
)
from rayfarm_core.importers.formats.usd.skeletons import SkeletonReader, has_joint_weights
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.resources import Mesh

_Corners = tuple[np.ndarray, np.ndarray]  # A table of values, and its row at each final corner.


class VertexData(NamedTuple):
    """The names of the primvars that a material reads across a mesh."""

    uvs: tuple[str, ...] = ()
    color: str | None = None
    opacity: str | None = None


class Shape(NamedTuple):
    mesh: Mesh | None  # None is the exact sphere.
    deformed: DeformedMesh | None = None


class MeshSource(NamedTuple):
    prim: Any
    timeline: Timeline
    skeleton: Any  # The Skeleton prim that it is bound to, or None.
    max_faces: int  # That subdivision may make of it.


class MeshReader:
    """One mesh's polygons, checked, deformed, subdivided and triangulated."""

    def __init__(
        self, source: MeshSource, skeletons: SkeletonReader, builder: ModelBuilder
    ) -> None:
        prim, timeline = self._prim, self._timeline = source.prim, source.timeline
        self._builder = builder
        sizes = timeline.integers(prim, "faceVertexCounts")
        vertices = timeline.integers(prim, "faceVertexIndices")
        points = timeline.track(prim.GetAttribute("points"), 3)
        if sizes.min(initial=0) < 0 or sizes.sum() != len(vertices):
            raise AssetError(
                f"its faceVertexCounts add up to {sizes.sum():,}, but it has {len(vertices):,}"
                " faceVertexIndices"
            )
        if points is None or np.ptp(np.diff(points.starts)):
            raise AssetError("has no points, or their number changes while its faces do not")
        self.face_count, point_count = len(sizes), points.max_length
        self._counts = {"constant": 1, "vertex": point_count, "varying": point_count}
        self._counts |= {"faceVarying": len(vertices), "uniform": len(sizes)}
        is_left_handed = timeline.token(prim, "orientation") == "leftHanded"
        self._deformation = Deformation(points, is_left_handed=is_left_handed)
        if source.skeleton:
            self._bind(source.skeleton, skeletons, point_count)
        positions, _ = self._deformation.control_points(timeline.time)
        place = f"{prim.GetPath()}, "
        triangles, faces = triangulate_usable(builder, sizes, vertices, positions, place)
        # The element that each control corner reads, under each interpolation.
        self._elements = {"constant": np.zeros_like(vertices), "vertex": vertices}
        self._elements |= {"varying": vertices, "faceVarying": np.arange(len(vertices))}
        self._elements["uniform"] = np.repeat(np.arange(len(sizes)), sizes)
        self._vertices = vertices  # Of each final corner.
        self._normal_rows: np.ndarray | None = None
        self._is_drawn = np.ones(len(sizes), bool)
        self._triangles, self._faces = triangles, faces
        if len(faces) and (scheme := subdivision.scheme_of(prim)):
            with optional_prim(builder, prim, "it was not subdivided"):
                self._subdivide(scheme, sizes, source.max_faces)
        elif len(faces):
            with optional_prim(builder, prim, "its normals were left out"):
                self._read_normals()
        with optional_prim(builder, prim, "its holes were filled"):
            holes = timeline.integers(prim, "holeIndices")
            check_indices(holes, len(sizes), "the hole face")
            self._is_drawn[holes] = False
        self._positions, self._normals = self._deformation.at(timeline.time)
        self._primvars: dict[str, _Corners | None] = {}

    def shape(self, faces: np.ndarray, data: VertexData) -> Shape | None:
        """Make a mesh of the faces that a mask selects. Return None if it has no triangles."""
        triangles = self._triangles[(faces & self._is_drawn)[self._faces]]
        if not len(triangles):
            return None
        triangles = triangles[:, ::-1] if self._deformation.is_left_handed else triangles
        tables: dict[str, _Corners | None] = {"positions": (self._positions, self._vertices)}
        if self._normals is not None and self._normal_rows is not None:
            tables["normals"] = self._normals, self._normal_rows
        names = dict(zip(("uvs", "second_uvs"), data.uvs, strict=False))
        names |= {key: name for key in ("color", "opacity") if (name := getattr(data, key))}
        tables |= {key: self._primvar(name) for key, name in names.items()}
        found = {key: table for key, table in tables.items() if table}
        corners = triangles.ravel()
        rows = weld({k: (np.arange(len(v)), at[corners]) for k, (v, at) in found.items()})
        arrays = {key: values[rows[key]] for key, (values, _) in found.items()}
        for key in arrays.keys() & {"uvs", "second_uvs"}:
            arrays[key] = _columns(arrays[key], 2)
        if "color" in arrays or "opacity" in arrays:
            arrays["colors"] = colors = np.ones((len(arrays["positions"]), 4), np.float32)
            colors[:, :3] = _columns(arrays.pop("color", colors), 3).clip(0, 1)
            colors[:, 3] = arrays.pop("opacity", colors[:, 3:])[:, -1].clip(0, 1)
        decoded_size.reserve(sum(each.size * 4 for each in (*arrays.values(), triangles)))
        mesh = self._builder.make_mesh(faces=rows["faces"], **arrays)
        if not self._deformation.varies:
            return Shape(mesh)
        normal_rows = None if mesh.normals is None else rows["normals"]
        return Shape(mesh, DeformedMesh(mesh, self._deformation, rows["positions"], normal_rows))

    def _change(self, **fields: Any) -> None:
        self._deformation = dataclasses.replace(self._deformation, **fields)

    def _bind(self, skeleton: Any, skeletons: SkeletonReader, point_count: int) -> None:
        with optional_prim(self._builder, self._prim, "its blend shapes were left out"):
            self._change(blend_shapes=skeletons.blend_shapes(self._prim, skeleton, point_count))
        if has_joint_weights(self._prim):
            with optional_prim(self._builder, self._prim, "it keeps its bind pose"):
                self._change(skin=skeletons.skin(self._prim, skeleton, point_count))

    def _read_normals(self) -> None:
        primvar = find_primvar(self._prim, "normals")
        attribute = primvar.GetAttr() if primvar else self._prim.GetAttribute("normals")
        track = self._timeline.track(attribute, 3)
        if track is None or not (count := int(np.diff(track.starts).min())):
            return
        if primvar:
            rows = element_rows(primvar, count, self._timeline)
            interpolation = primvar.GetInterpolation()
        else:
            rows, interpolation = (
                np.arange(count),
                UsdGeom.Mesh(self._prim).GetNormalsInterpolation(),
            )
            if (
                not attribute.HasAuthoredMetadata("interpolation")
                and count > self._counts["vertex"]
            ):
                interpolation = "constant"  # So that `fitted` goes by the length.
        normals = Primvar("normals", interpolation, track.rows, rows).fitted(self._counts)
        rows = normals.rows[self._elements[normals.interpolation].clip(0, len(normals.rows) - 1)]
        points = self._vertices.clip(0, self._counts["vertex"] - 1)
        corners, self._normal_rows = distinct(points * count + rows)
        self._change(normals=track, normal_sources=np.stack([rows, points], axis=1)[corners])

    def _subdivide(self, scheme: Any, sizes: np.ndarray, max_faces: int) -> None:
        prim, timeline = self._prim, self._timeline
        is_whole = (np.bincount(self._faces, minlength=len(sizes)) == sizes - 2) & (sizes > 2)
        whole, kept = np.flatnonzero(is_whole), np.repeat(is_whole, sizes)
        if not len(whole):
            raise AssetError("has no whole face")
        vertices, count = self._vertices[kept], self._counts["vertex"]
        control = subdivision.read_control_mesh(
            prim, timeline, scheme, sizes[whole], vertices, count
        )
        rule: Any = timeline.token(prim, "faceVaryingLinearInterpolation")
        self._rule: Any = (
            rule if rule in get_args(FaceVaryingRule) and scheme != "bilinear" else "all"
        )
        levels = subdivision.levels_for(len(vertices), max_faces, scheme)
        self._change(control_mesh=control, levels=levels)
        surface = self._deformation.surface
        assert surface
        if timeline.token(prim, "interpolateBoundary") == "none" and scheme != "bilinear":
            self._is_drawn[whole[surface.boundary_faces()]] = False
        self._elements = {name: elements[kept] for name, elements in self._elements.items()}
        self._vertices, self._normal_rows = surface.vertices, surface.normal_rows
        if levels:
            self._triangles = polygons.fans(surface.sizes)
        else:
            points, _ = self._deformation.control_points(timeline.time)
            self._triangles = polygons.triangulate(surface.sizes, vertices, points)
        self._final_faces = whole[surface.control_faces]
        self._faces = self._final_faces.repeat(surface.sizes - 2)

    def _primvar(self, name: str) -> _Corners | None:
        if name not in self._primvars:
            self._primvars[name] = None
            with optional_prim(self._builder, self._prim, "that primvar was left out"):
                if primvar := read_primvar(self._prim, name, self._timeline):
                    self._primvars[name] = self._at_corners(primvar.fitted(self._counts))
        return self._primvars[name]

    def _at_corners(self, primvar: Primvar) -> _Corners:
        place = f"{self._prim.GetPath()}, {primvar.name}"
        values = replace_bad_rows(self._builder, primvar.values, "a value", lambda n: place)
        kind, rows, surface = primvar.interpolation, primvar.rows, self._deformation.surface
        if surface is None:
            return values, rows.take(self._elements[kind], mode="clip")
        if kind == "faceVarying":
            return surface.face_varying(values, rows[self._elements[kind]], self._rule)
        if kind in ("vertex", "varying"):
            carry = surface.limit if kind == "vertex" else surface.linear
            return carry(values[rows]), surface.vertices
        return values, rows.take(self._final_faces, mode="clip").repeat(surface.sizes)


def _columns(values: np.ndarray, width: int) -> np.ndarray:
    """Keep the first columns, repeating the last one if there are too few."""
    return values.take(range(width), axis=1, mode="clip")


def material_subsets(prim: Any) -> Sequence[Any]:
    """List the subsets of a mesh's faces that bind a material."""
    return [
        child
        for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies(Usd.PrimIsActive))
        if child.GetTypeName() == "GeomSubset" and child.GetAttribute("elementType").Get() == "face"
        if any(name.startswith("material:binding") for name in child.GetAuthoredPropertyNames())
    ]
