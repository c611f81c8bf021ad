"""The formats that hold linear radiance and AOVs: EXR and NPZ."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rayfarm_core.aovs import AOVS
from rayfarm_core.compositing import LIGHT_LAYER_PREFIX
from rayfarm_core.cryptomatte import exr_attributes
from rayfarm_core.film.channels import AOVImages
from rayfarm_core.film.color_spaces import REC709_CHROMATICITIES, REC709_ID, color_space
from rayfarm_core.film.grading import transformed
from rayfarm_core.film.options import Output
from rayfarm_core.film.scanlines import new_spec, write_scanlines
from rayfarm_core.film.stored import Film

_EXR_CHANNELS = {"color": ("R", "G", "B"), "alpha": ("A",)} | {
    name: aov.exr_channels for name, aov in AOVS.items()
}
_MAX_VALUE = {"half": 65504.0, "float": float(np.finfo(np.float32).max)}


def read_aovs(film: Film, *, denoised: bool | None = None) -> AOVImages:
    """Read the arrays of an NPZ file: `color`, `alpha` if there is one, and the scene's passes."""
    denoised = Output("npz", denoised=denoised).checked_against(film).denoised
    whole = film.read(film.rect, denoised=bool(denoised))
    return {name: np.ascontiguousarray(whole[name]) for name in _output_names(film)}


def write_npz(film: Film, output: Output, path: Path) -> None:
    first_pixel = film.first_pixel()
    with zipfile.ZipFile(path, "w") as archive:
        for name in _output_names(film):
            dtype, size = first_pixel[name].dtype, (film.info.height, film.info.width)
            header = {"descr": dtype.str, "fortran_order": False}
            entry = zipfile.ZipInfo(f"{name}.npy")  # A bare ZipInfo has a fixed date.
            # Noisy floats take long to deflate, and barely shrink.
            entry.compress_type = zipfile.ZIP_STORED if dtype.kind == "f" else zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array_header_1_0(
                    member, header | {"shape": size + first_pixel[name].shape[2:]}
                )
                for strip in _strips(film, output):
                    member.write(strip[name].tobytes())
        with archive.open(zipfile.ZipInfo("metadata.npy"), "w") as member:
            npy.write_array(member, np.array(_metadata(film, output)))


def write_exr(film: Film, output: Output, path: Path) -> None:
    types = {name: _exr_type(name, output) for name in _output_names(film)}
    channels = {channel: kind for name, kind in types.items() for channel in _exr_channels(name)}
    spec = new_spec(film, len(channels), "float")
    spec.channelnames = list(channels)
    spec.channelformats = list(channels.values())
    spec.alpha_channel = 3 if "alpha" in types else -1
    spec.x, spec.y = film.info.region[:2]  # A crop keeps its place in the frame.
    spec.full_width, spec.full_height = film.info.frame_size
    spec.attribute("compression", "zip:1")
    spec.attribute("rayfarm", _metadata(film, output))
    interop_id, chromaticities = REC709_ID, REC709_CHROMATICITIES
    if output.color_space:
        _, interop_id, _, chromaticities = color_space(output.color_space)
    spec.attribute("colorInteropID", interop_id)
    spec.attribute("chromaticities", "float[8]", chromaticities)
    for name, value in exr_attributes(film.info.metadata.get("cryptomatte", {})).items():
        spec.attribute(name, value)
    write_scanlines(path, "exr", spec, _exr_strips(film, output, types))


def _strips(film: Film, output: Output) -> Iterator[AOVImages]:
    """Read the film relit, white balanced and in the output's color space."""
    matrix = output.color_matrix
    to_space = color_space(output.color_space).from_rec709 if output.color_space else None
    for strip in film.strips(denoised=bool(output.denoised), gains=output.gains_for(film)):
        for name in "color", *_light_layers(film):
            strip[name] = transformed(matrix, strip[name])
        if "albedo" in strip:
            strip["albedo"] = transformed(to_space, strip["albedo"])
        yield strip


def _light_layers(film: Film) -> list[str]:
    return [LIGHT_LAYER_PREFIX + name for name in film.info.compositing.light_groups]


def _exr_channels(name: str) -> tuple[str, ...]:
    return _EXR_CHANNELS.get(name) or tuple(f"{name}.{channel}" for channel in "RGB")


def _exr_type(name: str, output: Output) -> str:
    exr_type = AOVS[name].exr_type if name in AOVS else "half"
    return "float" if exr_type == "half" and output.bit_depth != 16 else exr_type


def _exr_strips(film: Film, output: Output, types: dict[str, str]) -> Iterator[NDArray[Any]]:
    def as_float(values: NDArray[Any], kind: str) -> NDArray[np.float32]:
        floats = values.reshape(*values.shape[:2], -1).astype(np.float32, copy=False)
        if kind == "uint":  # OpenImageIO maps 0..1 to the integer range. Exact below 2**24.
            return floats * np.float32(2.0**-32)
        return floats.clip(-_MAX_VALUE[kind], _MAX_VALUE[kind])

    for strip in _strips(film, output):
        yield np.concatenate([as_float(strip[name], kind) for name, kind in types.items()], axis=-1)


def _output_names(film: Film) -> list[str]:
    stored = film.first_pixel()
    names = dict.fromkeys(["color", "alpha", *film.info.passes, *_light_layers(film)])
    return [name for name in names if name in stored]


def _metadata(film: Film, output: Output) -> str:
    space = {"color_space": color_space(output.color_space).name} if output.color_space else {}
    return json.dumps({"samples": film.info.samples, **film.info.metadata, **space})
