"""The one table of the files that can be rendered. The client, API and dashboard all read it."""

from importlib.util import find_spec
from typing import NamedTuple

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.references import suffix_of


class FileType(NamedTuple):
    """A type of file. Its modules are named as text, and imported only when a file needs them."""

    name: str
    extensions: tuple[str, ...]
    # For a model: a module of `importers.formats`, with `read(file, builder)`.
    reader: str | None = None
    # Whether a model names other files. Its reader then has `references(path)` too.
    has_references: bool = False
    # Whether a variant may change all of a model, which is then read once for each variant.
    composes_variants: bool = False
    names_models: bool = False  # Whether some of those files may be models too.
    is_archive: bool = False
    # For a whole scene: the full name of a module with `convert(file, folder, options)`.
    converter: str | None = None
    # Tells a main scene from other files with its extension: a regex for Python and JavaScript.
    marker: str | None = None
    # The extra that installs the libraries, and the libraries' top-level modules.
    extra: str | None = None
    libraries: tuple[str, ...] = ()
    # For a file that a farm never opens: what to do instead.
    farm_refusal: str | None = None

    def require_libraries(self) -> None:
        if not all(map(find_spec, self.libraries)):
            raise AssetError(
                f"reading {self.name} needs an extra: pip install 'rayfarm[{self.extra}]'"
            )


FILE_TYPES = (
    FileType("glTF", (".gltf", ".glb"), reader="gltf", has_references=True),
    FileType("OBJ", (".obj",), reader="obj", has_references=True),
    FileType(
        "USD",
        (".usd", ".usda", ".usdc", ".usdz"),
        reader="usd",
        has_references=True,
        composes_variants=True,
        names_models=True,
        extra="usd",
        libraries=("pxr",),
    ),
    FileType("PLY", (".ply",), reader="ply", has_references=True),
    FileType("STL", (".stl",), reader="stl"),
    FileType("COLLADA", (".dae",), reader="collada", has_references=True),
    FileType("Princeton scene", (".scn",), reader="scn", has_references=True, names_models=True),
    FileType("OFF", (".off",), reader="off"),
    FileType("FBX", (".fbx",), reader="fbx", has_references=True, extra="fbx", libraries=("ufbx",)),
    FileType("3MF", (".3mf",), reader="three_mf", extra="3mf", libraries=("lib3mf",)),
    FileType("STEP", (".step", ".stp"), reader="step", extra="step", libraries=("cascadio",)),
    FileType("ZIP", (".zip",), reader="zip", composes_variants=True, is_archive=True),
    FileType(
        "Mitsuba",
        (".xml",),
        converter="rayfarm_core.converters.mitsuba",
        marker=r"<scene\s[^>]*\bversion\b",
    ),
    FileType(
        "pbrt",
        (".pbrt",),
        converter="rayfarm_core.converters.pbrt",
        marker=r"(^|\n)[^#\n]*\bWorldBegin\b",
    ),
    FileType(
        "Blender",
        (".blend",),
        converter="rayfarm._blender",
        farm_refusal="a farm never opens a .blend. On a computer with Blender, run"
        " `rayfarm submit` on the file, or use the add-on's Render > Render on rayfarm",
    ),
)

_BY_EXTENSION = {extension: each for each in FILE_TYPES for extension in each.extensions}
MODEL_EXTENSIONS = tuple(extension for extension, each in _BY_EXTENSION.items() if each.reader)
SCENE_EXTENSIONS = tuple(
    extension for extension, each in _BY_EXTENSION.items() if each.converter and not each.reader
)
_ADVICE = {
    "unpack it first": ".rar .7z .tar .gz .tgz .bz2 .xz .unitypackage",
    "export it as glTF, USD or FBX": ".max .ma .mb .c4d .skp .3ds .lwo .abc .ztl .hip .x3d .wrl",
    "export it as STEP": ".igs .iges .sldprt .sldasm .f3d .ipt .iam .3dm .fcstd .x_t .dwg",
    "make it the `density` of a medium": ".vol",
    "import it into Blender, and render the .blend": ".vdb",
}


def advice_for(name: str) -> str | None:
    """Say what to do with a well-known kind of file that cannot be rendered as it is."""
    return next((text for text, kinds in _ADVICE.items() if suffix_of(name) in kinds.split()), None)


def file_type(name: str) -> FileType | None:
    return _BY_EXTENSION.get(suffix_of(name))


def is_model(name: str) -> bool:
    return suffix_of(name) in MODEL_EXTENSIONS


def is_archive(name: str) -> bool:
    found = file_type(name)
    return bool(found and found.is_archive)


def model_type(name: str) -> FileType:
    """Return a model's type. For another file, raise AssetError with what to do instead."""
    found = file_type(name)
    if found is None:
        kinds = ", ".join(MODEL_EXTENSIONS)
        advice = f": {text}" if (text := advice_for(name)) else ""
        raise AssetError(f"is not a kind of model that can be read ({kinds}){advice}")
    if found.reader is None:
        remedy = found.farm_refusal or "render the file by itself, or run `rayfarm convert` on it"
        raise AssetError(f"is a whole scene, and not a model: {remedy}")
    return found
