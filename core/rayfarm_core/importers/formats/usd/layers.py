"""Opens a stage whose layers can name no file but the job's own.

The library's resolver cannot be replaced from Python, so it is left nothing to resolve. Each layer
is read by itself into memory. Its paths are then replaced: a layer's by that layer's anonymous
identifier, and any other by a numbered name in an empty folder.
"""

import re
import shutil
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pxr import Pcp, Sdf, Usd

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import ResourceError, error_context
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.formats.usd import materialx_files
from rayfarm_core.importers.formats.usd.asset_paths import PathKind, replace_asset_paths
from rayfarm_core.importers.formats.usd.composed_size import check_composed_size
from rayfarm_core.importers.formats.usd.errors import library_errors, plain
from rayfarm_core.importers.formats.usd.stage_files import LAYER_SUFFIXES, StageFile, StageFiles
from rayfarm_core.importers.limits import check_count
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import suffix_of, why_missing

SCRATCH_PREFIX = "rayfarm-usd-"
_MAX_LAYERS = 100_000
_READABLE_SUFFIXES = (*LAYER_SUFFIXES, ".usdz", ".mtlx")


class NamedFile(NamedTuple):
    referrer: StageFile
    text: str  # As the referrer spells it.


def read_layer(path: Path, link: Path) -> Any:
    """Read one layer, and none that it names. `link` is a free name that ends in ".usdc"."""
    with path.open("rb") as file:
        head = file.read(8)
    with library_errors():
        if head == b"PXR-USDC":  # The library goes by the extension, and assets have none.
            if sys.platform == "win32":
                shutil.copyfile(path, link)
            else:
                link.symlink_to(path.absolute())
            if layer := Sdf.Layer.OpenAsAnonymous(str(link)):
                return layer
            raise AssetError("is a truncated or damaged binary layer")
        content = text.decode(text.read_text(path)).lstrip()
        layer = Sdf.Layer.CreateAnonymous("layer.usda")
        if content.startswith("<"):
            materialx_files.convert(content, layer)
        elif not (content.startswith("#usda") and layer.ImportFromString(content)):
            raise AssetError('is not USD: it starts with neither "#usda" nor "PXR-USDC"')
        return layer


class Layers:
    """Holds the layers, which the library frees, and then crashes on, if nothing does."""

    def __init__(self, builder: ModelBuilder, cleanup: ExitStack) -> None:
        self._builder = builder
        self._scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix=SCRATCH_PREFIX)))
        self.files = StageFiles(builder.files, self._scratch, cleanup)
        self._layers: dict[StageFile, Any] = {}
        self._pending: deque[tuple[StageFile, Mapping[str, Any]]] = deque()
        self._placeholders: dict[NamedFile, str] = {}
        self._named: dict[str, NamedFile] = {}  # By placeholder.
        self._damage: dict[NamedFile, str] = {}

    def open_stage(self) -> Any:
        root = self._layer(self.files.main, {})
        while self._pending:
            file, variables = self._pending.popleft()
            replace = partial(self._replace, file, variables)
            with error_context("" if self._layers[file] is root else file.name), library_errors():
                replace_asset_paths(self._layers[file], replace, variables)
        check_composed_size(root, {each.identifier: each for each in self._layers.values()})
        return Usd.Stage.Open(root, Usd.Stage.LoadAll)

    def named_file(self, value: Any) -> NamedFile | None:
        """Return the file that an attribute's value stood for, if it is a path."""
        return self._named.get(value.path) if isinstance(value, Sdf.AssetPath) else None

    def report_errors(self, stage: Any) -> None:
        """Report what could not be composed. A layer that no chosen variant uses may be absent."""
        for error in stage.GetCompositionErrors():
            message = str(error)
            if named := self._named_in(message):
                self._report_absent(named)
            elif not isinstance(error, Pcp.ErrorInconsistentAttributeVariability):
                for file, layer in self._layers.items():
                    message = message.replace(layer.identifier, file.name)
                self._builder.warn(f"a part of it could not be composed: {plain(message)}")

    def report_absent_clips(self, prim: Any) -> None:
        for clips in prim.GetMetadata("clips").values():
            for value in clips.get("assetPaths", ()):
                if named := self.named_file(value):
                    self._report_absent(named)

    def _named_in(self, message: str) -> NamedFile | None:
        paths = re.findall(f"@([^@]*{SCRATCH_PREFIX}[^@]*)@", message)
        return next(filter(None, map(self._named.get, paths)), None)

    def _report_absent(self, named: NamedFile) -> None:
        if named in self._damage:
            raise ResourceError(self._damage[named])
        problem = why_missing(named.text)
        if not _is_readable(named.text):
            problem = "is of a format that a USD stage cannot use here"
        self._builder.report_missing(f'the layer "{clean_name(named.text)}"', problem)

    def _layer(self, file: StageFile, variables: Mapping[str, Any]) -> Any:
        file = self.files.root_layer(file)
        if file not in self._layers:
            check_count(len(self._layers) + 1, _MAX_LAYERS, "layers")
            link = self._scratch / f"layer{len(self._layers)}-{len(self._damage)}.usdc"
            layer = self._layers[file] = read_layer(file.path, link)
            self._pending.append((file, {**layer.expressionVariables, **variables}))
        return self._layers[file]

    def _replace(
        self, referrer: StageFile, variables: Mapping[str, Any], kind: PathKind, path: str
    ) -> str:
        named = NamedFile(referrer, path)
        if kind == "layer" and _is_readable(path) and named not in self._damage:
            try:
                with error_context(clean_name(path)):
                    if file := self.files.find(referrer, path, is_layer=True):
                        return self._layer(file, variables).identifier
            except ResourceError:
                raise
            except AssetError as error:
                self._damage[named] = str(error)
        if named not in self._placeholders:
            placeholder = (self._scratch / "absent" / f"{len(self._named)}.usda").as_posix()
            self._placeholders[named], self._named[placeholder] = placeholder, named
        return self._placeholders[named]


def _is_readable(path: str) -> bool:
    return suffix_of(path.rstrip("] ")) in _READABLE_SUFFIXES
