"""3MF, with its materials and production extensions, through lib3mf."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lib3mf
import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms, vertices
from rayfarm_core.geometry.normals import smooth_by_angle
from rayfarm_core.importers.assemblies import check_assembly_size
from rayfarm_core.importers.bad_values import usable_faces
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices, error_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.three_mf.package import check_package
from rayfarm_core.importers.formats.three_mf.properties import PropertyReader
from rayfarm_core.importers.names import clean_name
from rayfarm_core.resources import Mesh

_METRES = {0: 1e-6, 1: 1e-3, 2: 1e-2, 3: 0.0254, 4: 0.3048, 5: 1.0}  # By lib3mf.ModelUnit.
_CREASE_DEGREES = 25  # Under the 30 of a twelve-sided prism, and of a thread's flanks.
_MAX_REPORTS = 5


class _Use(NamedTuple):
    resource: int  # An object's unique id.
    matrix: Floats


def read(file: SourceFile, builder: ModelBuilder) -> None:
    check_package(file.path, builder)
    try:
        _ThreeMfReader(_load(file.path, builder), builder).read()
    except lib3mf.ELib3MFException as error:
        cause = error.get_error_message() or error.get_error_description()
        raise AssetError(f"is not valid 3MF ({clean_name(cause)})") from None


def _load(path: Path, builder: ModelBuilder) -> Any:
    model = lib3mf.get_wrapper().CreateModel()
    reader = model.QueryReader("3mf")
    reader.SetStrictModeActive(False)
    reader.ReadFromFile(str(path))
    reports = (reader.GetWarning(index)[1] for index in range(min(reader.GetWarningCount(), 1000)))
    for report in list(dict.fromkeys(reports))[:_MAX_REPORTS]:
        builder.ignore(f"what breaks the 3MF standard ({report})")
    return model


class _ThreeMfReader:
    def __init__(self, model: Any, builder: ModelBuilder) -> None:
        self._model, self._builder = model, builder
        self._properties = PropertyReader(model, builder)
        self._objects = {
            each.GetUniqueResourceID(): each
            for each in _items(model.GetObjects(), "GetCurrentObject")
        }
        self._names = {
            key: each.GetName() or f"object {each.GetModelResourceID()}"
            for key, each in self._objects.items()
        }
        self._components = {
            key: list(_components_of(model.GetComponentsObjectByID(key)))
            for key, each in self._objects.items()
            if each.IsComponentsObject()
        }

    def read(self) -> None:
        builder = self._builder
        items = [
            _Use(item.GetObjectResourceID(), _matrix(item.GetObjectTransform()))
            for item in _items(self._model.GetBuildItems(), "GetCurrent")
        ]
        if not items:
            raise AssetError("has no item in its <build>, so there is nothing to show")
        children = {key: [use.resource for use in uses] for key, uses in self._components.items()}
        check_assembly_size(children, [item.resource for item in items])
        builder.up_axis, to_model = "z", np.eye(4)
        to_model[:3, :3] = transforms.TO_Y_UP["z"] * _METRES[self._model.GetUnit()]
        placed = defaultdict[int, list[tuple[tuple[str, ...], Floats]]](list)
        for key, names, matrices in self._expand(items, (), to_model[None]):
            placed[key].append((names, matrices))
        for key, uses in placed.items():
            with error_context(f'"{clean_name(self._names[key])}"'):
                for mesh, material in self._meshes(key):
                    for names, matrices in uses:
                        builder.add_part(mesh, material, matrices, names)

    def _expand(
        self, uses: list[_Use], names: tuple[str, ...], parents: Floats
    ) -> Iterator[tuple[int, tuple[str, ...], Floats]]:
        """Yield each mesh object with a path of names, and the matrices of its copies there."""
        copies = defaultdict(list)
        for resource, matrix in uses:
            copies[resource].append(deterministic_math.matmul(parents, matrix))
        for key, matrices in copies.items():
            path = *names, self._names[key]
            if key in self._components:
                yield from self._expand(self._components[key], path, np.concatenate(matrices))
            else:
                yield key, path, np.concatenate(matrices)

    def _meshes(self, key: int) -> Iterator[tuple[Mesh, str]]:
        builder = self._builder
        if not self._objects[key].IsMeshObject():
            builder.ignore_count(1, "level sets")
            return
        source = self._model.GetMeshObjectByID(key)
        builder.ignore_count(source.BeamLattice().GetBeamCount(), "beams of lattices")
        if not source.GetTriangleCount():
            return
        positions = _table(source.GetVertices(), np.float32, 3)
        faces = _table(source.GetTriangleIndices(), np.uint32, 3).astype(np.int64)
        check_indices(faces, len(positions))
        properties = _table(source.GetAllTriangleProperties(), np.uint32, 4)
        resource, index, has_default = source.GetObjectLevelProperty()
        if has_default:
            properties[properties[:, 0] == 0] = resource, index, index, index
        kept = usable_faces(builder, positions, faces, lambda n: f"vertex {n}")
        if not len(faces[kept]):
            return
        whole = smooth_by_angle(builder.make_mesh(positions, faces[kept]), _CREASE_DEGREES)
        assert whole.normals is not None
        for members, material, attributes in self._properties.split(properties[kept]):
            rows = whole.faces[members].ravel().astype(np.int64)
            corners = {"positions": (whole.positions, rows), "normals": (whole.normals, rows)}
            yield builder.make_mesh(**vertices.weld(corners | dict(attributes))), material


def _items(iterator: Any, method: str) -> Iterator[Any]:
    while iterator.MoveNext():
        yield getattr(iterator, method)()


def _components_of(source: Any) -> Iterator[_Use]:
    for index in range(source.GetComponentCount()):
        component = source.GetComponent(index)
        yield _Use(component.GetObjectResourceID(), _matrix(component.GetTransform()))


def _matrix(transform: Any) -> Floats:
    """Convert 3MF's matrix, which is for row vectors."""
    matrix = np.eye(4)
    matrix[:3] = np.frombuffer(transform, np.float32).reshape(4, 3).T
    return matrix


def _table(structures: list[Any], dtype: type, width: int) -> np.ndarray:
    """Copy a list of ctypes structures in one piece, from the array of which they are views."""
    return np.frombuffer(structures[0]._b_base_, dtype).reshape(-1, width).copy()
