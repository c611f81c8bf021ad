"""Kernel variants, the cache of compiled kernels, and what their code may hold."""

import os
import re
import subprocess
import sys

import llvmlite.binding as llvm
import pytest

from rayfarm_core import launch
from rayfarm_core.kernel.backend import cache
from rayfarm_core.kernel.backend.entry import Kernel
from rayfarm_core.kernel.backend.structs import store_structs
from rayfarm_core.kernel.shapes.ray import RAY
from rayfarm_core.launch import kernels
from rayfarm_core.launch.kernels import (
    BASIC_PATH_TRACING,
    CAUSTIC_TRACING,
    LIGHT_TRACING,
    PHOTON_MAPPING,
    path_kernel,
    path_variant,
)
from support import same_bits
from support.kernel_scenes import room
from support.rendering import blank_film, build

# The smallest kernel. It prints a split of its tree, and whether this process compiled it.
PROGRAM = """
import numpy as np
from rayfarm_core.launch import photons

compiled, compile = [], photons.build_kdtree.compile
photons.build_kdtree.compile = lambda: compiled.append(1) or compile()
given = np.zeros(32, photons.PHOTON)
given["position"][:, 1] = np.arange(32)[::-1]
print(photons._tree("map", given)["map.planes"]["at"][1], len(compiled))
"""


def start_together(count, folder):
    environment = os.environ | {"RAYFARM_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", PROGRAM]
    processes = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(count)
    ]
    return sorted(process.communicate()[0].strip() for process in processes)


@pytest.mark.slow
def test_one_of_several_processes_fills_an_empty_or_truncated_cache(tmp_path):
    assert start_together(3, tmp_path) == ["16.0 0", "16.0 0", "16.0 1"]
    [stored] = tmp_path.rglob("build_kdtree")
    stored.write_bytes(stored.read_bytes()[:1000])
    assert start_together(2, tmp_path) == ["16.0 0", "16.0 1"]


def functions_of(entry):
    """The optimized IR of a kernel's functions, by name."""
    entry.load()
    _, _, (_, bitcode) = cache.restore(entry.name)[0]
    return {function.name: str(function) for function in llvm.parse_bitcode(bitcode).functions}


@pytest.fixture(
    scope="module",
    params=[
        *(BASIC_PATH_TRACING, path_variant(), path_variant("has_caustics")),
        *(CAUSTIC_TRACING, LIGHT_TRACING, PHOTON_MAPPING),
    ],
    ids=lambda entry: entry.name,
)
def code(request):
    return functions_of(request.param)


def test_the_basic_variant_holds_no_optional_feature_and_no_other_integrator():
    def features(entry):
        names = " ".join(functions_of(entry))
        return {word for word in ("brute_force", "sample_hemisphere", "photon") if word in names}

    assert features(BASIC_PATH_TRACING) == set()
    assert features(path_variant()) == {"brute_force", "sample_hemisphere"}
    assert "photon" in features(PHOTON_MAPPING)


@pytest.mark.parametrize(
    ("overrides", "variant"),
    [
        ({}, BASIC_PATH_TRACING),
        ({"render.accelerator.type": "none"}, path_variant()),
        ({"render.integrator.direction_sampling": "cos"}, path_variant()),
    ],
)
def test_a_scene_gets_the_smallest_variant_that_has_its_features(overrides, variant):
    assert path_kernel(build(room(), ".", overrides).struct) is variant


def test_the_variants_agree_bit_for_bit(tmp_path, monkeypatch):
    same_bits.write_files(tmp_path)
    scene = build(same_bits.everything("path"), tmp_path)
    basic, full = blank_film(scene), blank_film(scene)
    assert path_kernel(scene.struct) is BASIC_PATH_TRACING
    launch.render_tile(scene, 0, 0, basic, 12)
    monkeypatch.setattr(kernels, "BASIC_PATH_TRACING", path_variant())
    launch.render_tile(scene, 0, 0, full, 12)
    assert basic["radiance"].any()
    assert basic.tobytes() == full.tobytes()


def test_a_struct_cannot_be_written_by_position():
    def write(rays):
        store_structs(rays, 0, (0.0, 0.0, 1.0, -1))

    with pytest.raises(Exception, match="build the struct by name"):
        Kernel(write, (RAY,)).compile()


def test_the_integrators_call_no_maths_library_and_allow_no_reordering(code):
    assert any(name.startswith("llvm.sqrt") for name in code)
    libm = r"(llvm\.)?(a?(sin|cos|tan)[h2]?|exp2?|log\d*|pow|fmod|hypot|fmuladd)f?(\.|$)"
    assert [name for name in code if re.match(libm, name)] == []
    loose = r" = (f[a-z]+|(tail )?call) (fast|contract|reassoc|arcp|afn) "
    assert [name for name, text in code.items() if re.search(loose, text)] == []


def test_no_lanes_are_shaded_in_float64(code):
    def functions_with(kind):
        arithmetic = rf"= f(add|sub|mul|div) <(8|16) x {kind}>"
        return [name for name, text in code.items() if re.search(arithmetic, text)]

    assert functions_with("float")
    assert functions_with("double") == []
