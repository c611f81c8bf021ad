"""The store of compiled kernels, and what their code may hold."""

import os
import re
import subprocess
import sys

import llvmlite.binding as llvm
import pytest

from rayfarm_core import launch
from rayfarm_core.kernel.compiler import store
from rayfarm_core.kernel.integrators.run import run

# The smallest kernel. It prints whether this process compiled it, and a split of its tree.
PROGRAM = """
import numpy as np
from rayfarm_core.kernel.integrators import balancing, gathering
from rayfarm_core.tracing import photons

compiled, compile = [], balancing.balance.compile
balancing.balance.compile = lambda: compiled.append(1) or compile()
given = np.zeros(32, gathering.PHOTON)
given["position"][:, 1] = np.arange(32)[::-1]
print(photons._tree("map", given)["map.planes"]["at"][1], len(compiled))
"""


def start_together(count, cache):
    environment = os.environ | {"RAYFARM_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", PROGRAM]
    processes = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(count)
    ]
    return sorted(process.communicate()[0].strip() for process in processes)


def test_one_of_several_processes_fills_an_empty_or_truncated_store(tmp_path):
    assert start_together(3, tmp_path) == ["16.0 0", "16.0 0", "16.0 1"]
    [stored] = tmp_path.rglob("balancing.balance")
    stored.write_bytes(stored.read_bytes()[:1000])
    assert start_together(2, tmp_path) == ["16.0 0", "16.0 1"]


@pytest.fixture(scope="module")
def code():
    """The optimised IR of the integrators' functions, by name."""
    launch.warm_up()
    _, _, (_, bitcode) = store.load(run.name)[0]
    return {function.name: str(function) for function in llvm.parse_bitcode(bitcode).functions}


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
