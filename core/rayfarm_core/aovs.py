"""The arbitrary output variables (AOVs) that a scene can ask for in `render.passes`.

The scene format, the film's pixel record, EXR and NPZ files and the false-color views all derive
from `AOVS`. A new AOV is a row here, and the kernel code that computes its value.

Reading a scene imports this module, so it holds only data, and does not import NumPy.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

MISS_DEPTH = 0.0  # `depth` and `distance` where the center ray hits nothing. The ids are 0 there.
LIGHT_GROUPS = "light_groups"  # A pass with a layer for each group, and so no row of `AOVS`.
DENOISING_FEATURES = "denoising_features"  # The group of AOVs that the denoiser reads.
CRYPTOMATTE_LAYERS = "CryptoObject", "CryptoMaterial", "CryptoAsset"
CRYPTOMATTE_RANKS = 8  # The ids that a pixel keeps in each layer.


class Source(Enum):
    """Where the value in the film comes from."""

    FIRST_HIT = auto()  # Summed over the first hits of the pixel's samples.
    CENTER_RAY = auto()  # Written once, from a ray through the pixel's center.
    OWN_RAYS = auto()  # From rays of the `first_hits` kernel.
    FILM = auto()  # A field that every film has.


class Resolve(Enum):
    """How the values in the film become the AOV's image."""

    UNCHANGED = auto()
    MEAN = auto()  # Divided by the pixel's sample count.
    NORMALIZED = auto()  # Scaled to unit length.
    COVERAGE = auto()  # The second of each pair is divided by the pixel's sample count.


class FalseColor(Enum):
    """How an AOV is shown as a picture."""

    SRGB = auto()
    DIRECTION = auto()
    INVERSE_DEPTH = auto()
    ID = auto()
    SAMPLE_HEAT_MAP = auto()
    COLOR_WHEEL = auto()
    MATTES = auto()


@dataclass(frozen=True, kw_only=True)
class AOV:
    name: str  # In `render.passes`, and of its array in NPZ.
    field: str  # In the film's pixel record.
    dtype: str | tuple[str, int | tuple[int, ...]]  # Of the field, as `numpy.dtype` takes it.
    source: Source
    exr_channels: tuple[str, ...]
    false_color: FalseColor
    resolve: Resolve = Resolve.UNCHANGED
    exr_type: str = "float"  # "uint", "float", or "half", which is float in a 32-bit EXR.
    group: str | None = None  # A film that stores one AOV of a group stores all of them.


_ROWS = (
    AOV(
        name="depth",
        field="depth",
        dtype="<f4",
        source=Source.CENTER_RAY,
        exr_channels=("Z",),
        false_color=FalseColor.INVERSE_DEPTH,
        group="g_buffer",
    ),
    AOV(
        name="distance",
        field="distance",
        dtype="<f4",
        source=Source.CENTER_RAY,
        exr_channels=("distance",),
        false_color=FalseColor.INVERSE_DEPTH,
        group="g_buffer",
    ),
    AOV(
        name="albedo",
        field="albedo",
        dtype=("<f4", 3),
        source=Source.FIRST_HIT,
        resolve=Resolve.MEAN,
        exr_channels=("albedo.R", "albedo.G", "albedo.B"),
        exr_type="half",
        false_color=FalseColor.SRGB,
        group=DENOISING_FEATURES,
    ),
    AOV(
        name="normal",  # In world space, facing the camera.
        field="normal",
        dtype=("<f4", 3),
        source=Source.FIRST_HIT,
        resolve=Resolve.NORMALIZED,
        exr_channels=("normal.X", "normal.Y", "normal.Z"),
        exr_type="half",
        false_color=FalseColor.DIRECTION,
        group=DENOISING_FEATURES,
    ),
    AOV(
        name="object_id",
        field="object_id",
        dtype="<i4",
        source=Source.CENTER_RAY,
        exr_channels=("object_id",),
        exr_type="uint",
        false_color=FalseColor.ID,
        group="g_buffer",
    ),
    AOV(
        name="class_id",
        field="class_id",
        dtype="<i4",
        source=Source.CENTER_RAY,
        exr_channels=("class_id",),
        exr_type="uint",
        false_color=FalseColor.ID,
        group="g_buffer",
    ),
    AOV(
        name="flow",  # In pixels, right and down to the next frame.
        field="flow",
        dtype=("<f4", 2),
        source=Source.OWN_RAYS,
        exr_channels=("flow.X", "flow.Y"),
        false_color=FalseColor.COLOR_WHEEL,
    ),
    AOV(
        name="cryptomatte",  # Pairs of an id and its coverage, by layer and by falling coverage.
        field="cryptomatte",
        dtype=("<f4", (len(CRYPTOMATTE_LAYERS), CRYPTOMATTE_RANKS, 2)),
        source=Source.OWN_RAYS,
        resolve=Resolve.COVERAGE,
        exr_channels=tuple(
            f"{layer}{number:02}.{channel}"
            for layer in CRYPTOMATTE_LAYERS
            for number in range(CRYPTOMATTE_RANKS // 2)
            for channel in "RGBA"
        ),
        false_color=FalseColor.MATTES,
    ),
    AOV(
        name="sample_count",
        field="count",
        dtype="<u4",
        source=Source.FILM,
        exr_channels=("sample_count",),
        false_color=FalseColor.SAMPLE_HEAT_MAP,
    ),
)
AOVS = {aov.name: aov for aov in _ROWS}


def film_fields(source: Source) -> tuple[str, ...]:
    """The film fields of all the AOVs that come from `source`."""
    return tuple(aov.field for aov in AOVS.values() if aov.source is source)


def stored_aovs(requested: Iterable[str], *, denoise: bool) -> list[AOV]:
    """The AOVs that need a field in the film, in the order of the pixel record."""
    groups = {AOVS[name].group or name for name in requested if name in AOVS}
    if denoise:
        groups.add(DENOISING_FEATURES)
    return [
        aov
        for source in (Source.FIRST_HIT, Source.CENTER_RAY, Source.OWN_RAYS)
        for aov in AOVS.values()
        if aov.source is source and (aov.group or aov.name) in groups
    ]
