"""STEP (ISO 10303-21). OpenCASCADE tessellates it to a GLB, which the glTF reader then reads."""

import codecs
import json
import os
import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cascadio
import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.assemblies import check_assembly_size
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import gltf, text
from rayfarm_core.importers.names import clean_name

# The chords' greatest distance from an edge or a face, as a fraction of its size.
_RELATIVE_TOLERANCE = 0.001
_ANGULAR_TOLERANCE = 0.35  # Radians.
_MAX_REPORTS = 3
_PAINT = {"metallicFactor": 0, "roughnessFactor": 0.45}
_GREY = [0.5, 0.5, 0.5, 1]

_STRING = rb"'(?:[^']|'')*+'"
_STRING_OR_COMMENT = re.compile(rb"(%s)|/\*.*?(?:\*/|\Z)" % _STRING, re.DOTALL)
# Patterns for the text in upper case. Each entity has a long name and a short one.
_USAGE = re.compile(
    rb"(?:NEXT_ASSEMBLY_USAGE_OCCURRENCE|NAUO)\s*\((?:\s*(?:%s|\$)\s*,){3}"
    rb"\s*#(\d{1,18})\s*,\s*#(\d{1,18})" % _STRING
)
_DOCUMENT_WORDS = b"DOCUMENT", b"EXTERNAL", b"DCM", b"APDCRF", b"AEIA", b"PDWAD"
_OTHER_FILE = re.compile(
    rb"(?i)(?:DOCUMENT_FILE|DCMFL|IDENTIFICATION_ASSIGNMENT|AEIA)\s*\(\s*'([^']{1,300}\.ste?p)'"
)


def read(file: SourceFile, builder: ModelBuilder) -> None:
    data = _checked_text(file.path.read_bytes(), builder)
    with tempfile.TemporaryDirectory() as scratch:
        with Path(scratch, "log").open("w+b") as log:
            with _output_sent_to(log):
                glb = cascadio.load(
                    data,
                    tol_linear=_RELATIVE_TOLERANCE,
                    tol_angular=_ANGULAR_TOLERANCE,
                    tol_relative=True,
                    use_parallel=False,
                )
            reports = _reports(log)
        path = Path(scratch, "tessellated.glb")
        if glb:
            path.write_bytes(_adapted(glb))
            gltf.read(file._replace(path=path), builder)
    if not builder.parts:
        raise AssetError(f"is damaged ({reports[0]})" if reports else "has no surfaces or solids")
    for report in reports[:_MAX_REPORTS]:
        builder.warn(f"is damaged, so faces may be missing ({report})")
    builder.up_axis = "z"


def _checked_text(data: bytes, builder: ModelBuilder) -> bytes:
    text.refuse_utf16(data[:512])
    data = data.removeprefix(codecs.BOM_UTF8)
    upper = data.upper()
    if b"ISO-10303-21" not in upper[:65536]:
        raise AssetError("is not a STEP file: it does not start with ISO-10303-21")
    if b"END-ISO-10303-21" not in upper:
        raise AssetError("is truncated: it does not end with END-ISO-10303-21")
    children = defaultdict(list)
    for assembly, member in _USAGE.findall(_without_comments(upper)):
        children[int(assembly)].append(int(member))
    check_assembly_size(children)
    if not any(word in upper for word in _DOCUMENT_WORDS):
        return data
    for name in dict.fromkeys(_OTHER_FILE.findall(data)):
        part = f'the part "{clean_name(text.decode(name))}"'
        builder.report_missing(part, "is in another file (export the assembly as one file)")
    # OpenCASCADE opens the files that an assembly names. Without separators, no name leads out
    # of the subprocess's empty folder.
    return _without_comments(data).translate(bytes.maketrans(b"/\\:", b"___"))


def _without_comments(data: bytes) -> bytes:
    return _STRING_OR_COMMENT.sub(rb"\1", data) if b"/*" in data else data


@contextmanager
def _output_sent_to(log: IO[bytes]) -> Iterator[None]:
    """Redirect the process's output, since OpenCASCADE reports damage only by printing it."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(log.fileno(), stream)
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)


def _reports(log: IO[bytes]) -> list[str]:
    log.seek(0)
    lines = re.sub(r"\x1b\[[\d;]*m", "", text.decode(log.read(65536))).splitlines()
    problems = (line for line in lines if re.search("ERR|Error|Fail|skipped", line))
    return [clean_name(" ".join(line.strip("* ").removeprefix("ERR").split())) for line in problems]


def _adapted(glb: bytes) -> bytes:
    """Stand the model upright, and make its materials paint in place of glTF's default metal."""
    end = 20 + int.from_bytes(glb[12:16], "little")
    root = json.loads(glb[20:end].decode(errors="replace"), strict=False)
    _paint(root)
    upright = np.eye(4)
    upright[:3, :3] = transforms.TO_Y_UP["z"]
    for scene in root.get("scenes", []):
        nodes = root.setdefault("nodes", [])
        nodes.append({"matrix": upright.T.ravel().tolist(), "children": scene.get("nodes", [])})
        scene["nodes"] = [len(nodes) - 1]
    for node in root.get("nodes", []):
        if re.fullmatch(r"=>\s*\[[\d:]*\]|NAUO\d+|\d*", node.get("name", "")):
            node.pop("name", None)  # An unnamed occurrence takes the name of its part.
    chunk = json.dumps(root).encode()
    chunk += b" " * (-len(chunk) % 4)
    length = 20 + len(chunk) + len(glb) - end
    return struct.pack("<4s3I4s", b"glTF", 2, length, len(chunk), b"JSON") + chunk + glb[end:]


def _paint(root: Json) -> None:
    materials = root.setdefault("materials", [])
    for material in materials:
        values = material.setdefault("pbrMetallicRoughness", {})
        values |= _PAINT | values
    materials.append(
        {"name": "default", "pbrMetallicRoughness": _PAINT | {"baseColorFactor": _GREY}}
    )
    for material in materials:
        material["doubleSided"] = True
    for mesh in root.get("meshes", []):
        for primitive in mesh.get("primitives", []):
            primitive.setdefault("material", len(materials) - 1)
