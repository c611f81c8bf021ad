"""The same scene gives the same bits, however the work is cut and whatever runs it."""

import itertools
import json
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rayfarm_core import launch
from support import same_bits
from support.rendering import blank_film, build, photon_maps


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    same_bits.write_files(path := tmp_path_factory.mktemp("files"))
    return path


@pytest.mark.parametrize("name", same_bits.SCENES)
def test_tiles_and_sample_ranges_change_no_bit(name, folder):
    frame = build(json.loads((folder / f"{name}.json").read_text()), folder)
    maps, whole, pieces = photon_maps(frame), blank_film(frame), blank_film(frame)
    assert launch.render_tile(frame, 0, 0, whole, 12, photon_maps=maps) == 0
    assert whole["radiance"].any()
    for array in (maps or {}).values():
        array.flags.writeable = False
    launch.render_tile(frame, 1, 2, pieces[2::3, 1::3], 1, stride=3, photon_maps=maps)
    for side, samples in (16, 2), (3, 7), (11, 12):
        for y, x in itertools.product(range(0, 19, side), range(0, 29, side)):
            tile = pieces[y : y + side, x : x + side]
            launch.render_tile(frame, x, y, tile, samples, photon_maps=maps)
    assert pieces.tobytes() == whole.tobytes()


CUTS = list(itertools.pairwise([2**22 - 3000, 2**22 - 2999, 2**22 - 5, 2**22 + 777, 2**22 + 3000]))


def test_batches_and_regions_of_light_paths_change_no_bit(folder):
    frame = build(same_bits.everything("light tracing"), folder)
    whole = launch.trace_light_paths(frame, CUTS[0][0], 6000, (0, 0, 29, 19))
    parts = sum(launch.trace_light_paths(frame, a, b - a, (5, 3, 17, 9)) for a, b in CUTS)
    assert parts.any()
    np.testing.assert_array_equal(parts, whole[3:12, 5:22])


@pytest.mark.parametrize("caustic", [False, True])
def test_batches_of_photons_change_no_bit(caustic, folder):
    frame = build(same_bits.everything("neighbors"), folder)
    whole = launch.trace_photons(frame, caustic, CUTS[0][0], 6000)
    parts = [launch.trace_photons(frame, caustic, a, b - a) for a, b in CUTS]
    assert len(whole)
    assert np.concatenate(parts).tobytes() == whole.tobytes()


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
def test_another_processor_gives_the_same_bits(folder):
    """Compare with 8 lanes and NumPy's baseline loops. Without AVX-512, only the loops differ."""
    dispatched = " ".join(np.show_config("dicts")["SIMD Extensions"]["found"])
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    haswell["NPY_DISABLE_CPU_FEATURES"] = dispatched
    environment = os.environ | haswell | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "support.same_bits", folder]
    printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(printed) == {"lanes": 8, "digests": same_bits.digests(folder)}


@pytest.mark.parametrize("work", ["tile", "light paths"])
def test_the_stop_flag_ends_hours_of_work(work, folder):
    frame, stop = build(same_bits.everything("path"), folder), launch.StopFlag()
    pixels, whole = blank_film(frame), (0, 0, 29, 19)
    calls = {
        "tile": lambda: launch.render_tile(frame, 0, 0, pixels, 2**26, stop=stop),
        "light paths": lambda: launch.trace_light_paths(frame, 0, 2**36, whole, stop=stop),
    }
    with ThreadPoolExecutor() as pool:
        running = pool.submit(calls[work])
        with pytest.raises(TimeoutError):
            running.result(0.1)
        stop.set()
        with pytest.raises(launch.Cancelled):
            running.result(120)
