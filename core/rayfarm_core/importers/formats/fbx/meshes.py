"""FBX's meshes, with their skin weights and blend shapes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import ufbx

from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.animation.skinning import Deformable
from rayfarm_core.importers.bad_values import replace_bad_rows, triangulate_usable
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.fbx.animations import blend_channels, skin_clusters
from rayfarm_core.importers.formats.fbx.library import floats, integers
from rayfarm_core.importers.limits import MAX_TRIANGLES, check_count

_MAX_INFLUENCES = 16  # Of bones on one vertex.
_BYTES_PER_TRIANGLE = 36  # At least: three indices, and a position and a normal.


class MeshReader:
    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._shapes: dict[int, list[tuple[int, Deformable]]] = {}
        self._triangles = 0

    def shapes(self, mesh: Any) -> list[tuple[int, Deformable]]:
        """Return a shape for each of the mesh's material slots that has faces."""
        if mesh.typed_id not in self._shapes:
            self._triangles += mesh.num_triangles
            check_count(self._triangles, MAX_TRIANGLES, "triangles")
            decoded_size.reserve(_BYTES_PER_TRIANGLE * mesh.num_triangles)
            self._shapes[mesh.typed_id] = list(self._read(mesh)) if mesh.num_faces else []
            self._builder.ignore_count(0 if mesh.num_faces else mesh.num_vertices, "points")
        return self._shapes[mesh.typed_id]

    def _read(self, mesh: Any) -> Iterator[tuple[int, Deformable]]:
        builder, positions = self._builder, floats(mesh.vertices, 3)
        starts, sizes = floats(mesh.faces, 2).astype(np.int64).T
        corners = np.repeat(starts, sizes) + polygons.ranks(sizes)
        vertex_of_corner = integers(mesh.vertex_indices)
        triangles, polygon = triangulate_usable(
            builder, sizes, vertex_of_corner[corners], positions
        )
        if not len(triangles):
            return
        if mesh.subdivision_display_mode != ufbx.SubdivisionDisplayMode.DISABLED and (
            mesh.subdivision_render_levels or mesh.subdivision_preview_levels
        ):
            builder.ignore("subdivision: meshes keep their control faces")
        attributes = dict(self._attributes(mesh))
        attributes = {"vertex": (np.arange(len(positions)), vertex_of_corner)} | attributes
        slots = integers(mesh.face_material) if len(mesh.face_material) else np.zeros_like(sizes)
        joints, influences = self._skin_weights(mesh, len(positions))
        for slot, members in vertices.groups(slots[polygon]):
            chosen = corners[triangles[members]].ravel()
            arrays = vertices.weld(
                {k: (table, rows[chosen]) for k, (table, rows) in attributes.items()}
            )
            used = arrays.pop("vertex")
            yield (
                slot,
                Deformable(
                    builder.make_mesh(positions[used], **arrays),
                    list(self._targets(mesh, len(positions), used)),
                    None if joints is None else joints[used],
                    None if influences is None else influences[used],
                ),
            )

    def _attributes(self, mesh: Any) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        """Yield each attribute's table, and the row of the table for each corner."""
        uv_sets = [each.vertex_uv for each in mesh.uv_sets]
        sources = {"normals": (mesh.vertex_normal, 3), "colors": (mesh.vertex_color, 4)}
        sources |= {k: (each, 2) for k, each in zip(("uvs", "second_uvs"), uv_sets, strict=False)}
        for name, (source, width) in sources.items():
            if source.exists and len(source.values):
                table, rows = floats(source.values, width), integers(source.indices)
                table = replace_bad_rows(
                    self._builder, table, f"one of the {name}", "row {}".format
                )
                if name == "colors":
                    table = vertices.linear_colors(table[:, :3], 1).astype(np.float64)
                # Exporters write -1 for a corner that has no value.
                yield name, (table, np.where(rows < len(table), rows, 0))

    def _skin_weights(self, mesh: Any, count: int) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return each vertex's joints and weights. The last joint holds the unweighted vertices."""
        clusters = skin_clusters(mesh)
        if not clusters:
            return None, None
        self._builder.ignore_count(len(mesh.skin_deformers) - 1, "further skins on one mesh")
        if mesh.skin_deformers[0].skinning_method >= ufbx.SkinningMethod.DUAL_QUATERNION:
            self._builder.warn("dual-quaternion skins are blended linearly")
        vertex = np.concatenate([integers(each.vertices) for each in clusters])
        weight = np.concatenate([np.fromiter(each.weights, np.float64) for each in clusters])
        joint = np.repeat(np.arange(len(clusters)), [len(each.vertices) for each in clusters])
        usable = np.flatnonzero((vertex < count) & (weight > 0) & (weight < np.inf))
        order = usable[np.lexsort((-weight[usable], vertex[usable]))]
        rank = polygons.ranks(np.bincount(vertex[order], minlength=count))
        self._builder.ignore_count(
            np.count_nonzero(rank >= _MAX_INFLUENCES),
            f"skin weights past a vertex's first {_MAX_INFLUENCES}",
        )
        order, rank = order[rank < _MAX_INFLUENCES], rank[rank < _MAX_INFLUENCES]
        joints = np.full((count, rank.max(initial=0) + 1), len(clusters), np.int32)
        influences = np.zeros(joints.shape)
        joints[vertex[order], rank], influences[vertex[order], rank] = joint[order], weight[order]
        influences[~influences.any(axis=1), 0] = 1
        return joints, (influences / influences.sum(axis=1, keepdims=True)).astype(np.float32)

    def _targets(self, mesh: Any, count: int, used: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
        for channel in blend_channels(mesh):
            for keyframe in channel.keyframes:
                shape, target = keyframe.shape, {}
                moved = integers(shape.offset_vertices)
                check_indices(moved, count)
                given = {"positions": shape.position_offsets, "normals": shape.normal_offsets}
                for name, values in given.items():
                    if len(values) == len(moved) and (offsets := floats(values, 3)).any():
                        decoded_size.reserve(12 * len(used))
                        dense = np.zeros((count, 3), np.float32)
                        dense[moved] = replace_bad_rows(
                            self._builder, offsets, "an offset", "a blend shape's row {}".format
                        )
                        target[name] = dense[used]
                yield target
