"""Packs this package as an extension for Blender."""

import io
import zipfile
from pathlib import Path

FILE_NAME = "rayfarm-blender.zip"

_MANIFEST = """\
schema_version = "1.0.0"
id = "rayfarm"
version = "{version}"
name = "rayfarm"
tagline = "Render on a rayfarm with one button"
maintainer = "The rayfarm project"
type = "add-on"
tags = ["Render"]
blender_version_min = "4.2.0"
license = ["SPDX:NOASSERTION"]

[permissions]
network = "Sends the scene to your farm and fetches its frames"
files = "Exports the scene and saves finished frames"
"""


def addon_zip(version: str) -> bytes:
    """Return the ZIP that Blender installs. Equal sources give equal bytes."""
    root = Path(__file__).parent
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.py")}
    files["blender_manifest.toml"] = _MANIFEST.format(version=version).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)  # A bare ZipInfo has a fixed date.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
