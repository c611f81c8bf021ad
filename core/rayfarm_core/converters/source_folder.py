"""A converter's only access to the files that a scene names."""

from pathlib import Path

from rayfarm_core.converters.interface import ConversionOptions
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.dependencies import DiskFolder, is_kind
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import Reference, candidates, suffix_of, why_missing


class SourceFolder:
    """Finds files by the rules for a model's: in any letter case, and never by an absolute path.

    A file must be of the kind referred to, so that a stranger's scene uploads no other file.
    """

    def __init__(self, scene_file: Path, options: ConversionOptions) -> None:
        self._disk = DiskFolder(scene_file.parent, options.root)

    def find_image(self, text: str, referrer: str = "") -> str:
        return self._find(text, referrer, None)

    def find_file(self, text: str, extensions: tuple[str, ...], referrer: str = "") -> str:
        """Return the file's name for the document and for `path`. Raises AssetError.

        `text` is relative to the folder of `referrer`, an earlier result, or else of the scene.
        """
        return self._find(text, referrer, extensions)

    def path(self, name: str) -> Path:
        return self._disk.path(name)

    def _find(self, text: str, referrer: str, extensions: tuple[str, ...] | None) -> str:
        problem = why_missing(text, "was not found")
        for name in filter(None, map(self._disk.locate, candidates(referrer, text))):
            path = self.path(name)
            if extensions is None:
                if is_kind(path, Reference("image", text)):
                    return name
                problem = "is not a valid image file"
            else:
                if suffix_of(path.resolve().name) in extensions:
                    return name
                problem = f"should end in {' or '.join(extensions)}"
        raise AssetError(f'refers to "{clean_name(text)}", which {problem}')
