"""Renders docs/gallery.md and its pictures: `make gallery`."""

import argparse
import functools
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import rayfarm

DOCS = Path(__file__).parent
SCENES = DOCS.parent / "scenes"
COLUMNS = 3


class Picture(NamedTuple):
    caption: str
    scene: str
    settings: dict[str, Any]  # By their path under `render`.
    pass_: str | None = None


class Section(NamedTuple):
    title: str
    text: str
    pictures: list[Picture]
    measured: bool = False
    large: bool = False  # One picture to a row, at three times the width.


def each(scene: str, setting: str, values: list[Any], others: dict[str, Any]) -> list[Picture]:
    """One picture for each value of one of the integrator's settings."""
    return [
        Picture(
            f"`{setting}`: {str(value).lower()}", scene, others | {f"integrator.{setting}": value}
        )
        for value in values
    ]


DENOISED = {"denoise": True}
FEW = {"samples": 16}
DIRECT = FEW | {"integrator.max_bounces": 1}
BLIND = {"integrator.next_event": False}
ADAPTIVE = {"samples": 1024, "adaptive.tolerance": 0.05, "passes": ["sample_count"]}
ONE_MAP = {"integrator.caustic_photons": 0, "integrator.photons": 1_000_000}
EXAMPLES = ["demo", "still_life", "lamps", "ward", "cornell", "jello"]

SECTIONS = [
    Section(
        "Lights, glass, materials, motion and media",
        "These are [examples](#examples) too. All are denoised.",
        [
            Picture(
                "`sunlit_room`: the physical sky through a `thin` pane, and procedural textures",
                "sunlit_room",
                DENOISED,
            ),
            Picture(
                "`drink`: overlapping solids with no priorities, area lights, transparent shadows",
                "drink",
                DENOISED,
            ),
            Picture(
                "`materials`: brushed, hammered and frosted metal, an oil film and a mix; lacquer, "
                "velvet, marble, a checker and wood; dispersion, sea glass, a bubble, paper "
                "and a bump",
                "materials",
                DENOISED,
            ),
            Picture(
                "`motion`: balls that slide and roll, a top that spins, and a spark along its arc",
                "motion",
                DENOISED,
            ),
            Picture("`fog`: sunbeams in an `atmosphere`", "fog", DENOISED | FEW),
            Picture("`smoke`: a grid of densities", "smoke", DENOISED | FEW),
            Picture("`wax`: subsurface scattering", "wax", DENOISED | FEW),
        ],
        large=True,
    ),
    Section(
        "Examples",
        "`rayfarm examples NAME` copies one of these scenes, with its files.",
        [Picture(f"`{name}`", name, {}) for name in EXAMPLES],
    ),
    Section(
        "Light sampling against direction sampling",
        "Sampling lights suits small lights and rough plates; sampling directions suits the "
        "opposite. Multiple importance sampling weighs the two. Direct light, 16 samples.",
        [
            Picture("`next_event`: false", "plates", DIRECT | BLIND),
            *each("plates", "mis", ["none", "balance", "power"], DIRECT),
        ],
        measured=True,
    ),
    Section(
        "Choosing directions",
        "With `next_event` off, so that the lamp is found by these directions alone. 128 samples.",
        each(
            "ward",
            "direction_sampling",
            ["uniform", "uniform_rejection", "cos", "brdf"],
            BLIND | {"samples": 128},
        ),
        measured=True,
    ),
    Section(
        "Choosing among 300 lights",
        "Direct light, 16 samples. `all` sends a shadow ray to every light, and gets 1 sample; "
        "what varies there is the outline of each lamp.",
        [
            *each("lamps", "light_selection", ["uniform", "area", "power", "tree"], DIRECT),
            *each("lamps", "light_selection", ["all"], DIRECT | {"samples": 1}),
        ],
        measured=True,
    ),
    Section(
        "Ending paths, and starting them at the light",
        "Four kinds of roulette, and light tracing. 16 samples.",
        [
            *each(
                "cornell",
                "roulette.type",
                ["throughput", "max_color", "mean_color", "constant"],
                FEW,
            ),
            *each("cornell", "type", ["light_tracing"], FEW),
        ],
        measured=True,
    ),
    Section(
        "Direct and indirect light",
        "The first two add up to the third.",
        [
            *each("cornell", "max_bounces", [1], {}),
            *each("cornell", "min_bounces", [2], {}),
            Picture("All of it", "cornell", {}),
        ],
    ),
    Section(
        "Adaptive sampling",
        "A tolerance of 0.05 and at most 1,024 samples. Hotter pixels took more.",
        [
            Picture("The picture", "cornell", ADAPTIVE),
            Picture("The `sample_count` pass", "cornell", ADAPTIVE, "sample_count"),
        ],
    ),
    Section(
        "One photon map against two",
        "Without photons, paths cannot find a spot light through glass. One map, read directly, "
        "blurs the caustic and blotches the wall. A map for caustics alone keeps it sharp.",
        [
            Picture("No photons", "jello", {"integrator": {"type": "path", "caustics": False}}),
            Picture("One map", "jello", ONE_MAP | {"integrator.final_gather": False}),
            Picture("Two maps, with `final_gather`", "jello", {}),
        ],
    ),
    Section(
        "How many neighbours",
        "More neighbours trade blotches for blur. One map of a million photons, read directly.",
        each("jello", "neighbors", [50, 200, 500], ONE_MAP | {"integrator.final_gather": False}),
    ),
    Section(
        "Where the photons go",
        "`density` shows where they are stored, and `paths` draws some of their flights.",
        each("jello", "view", ["density", "paths"], {"exposure": "auto"}),
    ),
]

INTRODUCTION = """\
# Gallery

`make gallery` renders this page; to change it, edit `docs/gallery.py`. The settings are described
in [the scene format](scene/integrators.md).

Variance is relative: the mean of (a - b)² / 2 / (m² + 0.01) over pixels and channels, for two
seeds' images a and b, where m is the scene with its own settings. Times are CPU seconds in the
kernels, on {cpu}.
"""


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def render(picture: Picture, width: int, seed: int) -> rayfarm.Rendering:
    file = SCENES / f"{picture.scene}.json"
    full = rayfarm.scene.Scene.model_validate_json(file.read_bytes()).render
    settings = {"width": width, "height": width * full.height // full.width, "seed": seed}
    values = {f"render.{path}": value for path, value in (settings | picture.settings).items()}
    return rayfarm.render(file, set=values, progress=False)


@functools.cache
def reference(scene: str, width: int) -> NDArray[np.float32]:
    """Dividing by the noisy images themselves would give all very noisy ones the same variance."""
    return render(Picture("", scene, {}), width, seed=2).image()


def cell(picture: Picture, file: Path, width: int, *, measured: bool) -> str:
    first = render(picture, width, seed=0)
    first.save(file, pass_=picture.pass_)
    text = f"![{picture.caption.replace('`', '')}](gallery/{file.name})<br>{picture.caption}"
    if not measured:
        return text
    a, b = first.image(), render(picture, width, seed=1).image()
    variance = np.mean((a - b) ** 2 / 2 / (reference(picture.scene, width) ** 2 + 0.01))
    return f"{text}<br>variance {variance:.3g} in {first.stats['cpu_seconds']:.2f} s"


def section_lines(number: int, section: Section, folder: Path, width: int) -> Iterator[str]:
    print(section.title, flush=True)
    width *= COLUMNS if section.large else 1
    cells = [
        cell(picture, folder / f"{number:02}-{index}.webp", width, measured=section.measured)
        for index, picture in enumerate(section.pictures, start=1)
    ]
    columns = 1 if section.large else 2 if len(cells) in (2, 4) else COLUMNS
    yield from (f"## {section.title}", "", section.text, "")
    yield from ("|" + " |" * columns, "|" + ":-:|" * columns)
    for start in range(0, len(cells), columns):
        yield f"| {' | '.join(cells[start : start + columns])} |"
    yield ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=280, help="of each picture")
    parser.add_argument("--into", type=Path, default=DOCS, help="the folder for gallery.md")
    options = parser.parse_args()
    lines = [INTRODUCTION.format(cpu=cpu_name())]
    for number, section in enumerate(SECTIONS, start=1):
        lines += section_lines(number, section, options.into / "gallery", options.width)
    (options.into / "gallery.md").write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
