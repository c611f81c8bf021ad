"""Whatever is done to a file, it gives a model that a kernel can trust, or an AssetError.

Any other exception in a parser is an ImporterBugError, which fails these tests.
"""

import random
from pathlib import Path

import pytest

from rayfarm_core.importers.errors import ImporterBugError
from rayfarm_core.importers.formats.gltf import materials
from support.damaged_files import (
    DAMAGE_STRUCTURE,
    FILES,
    LOADED_THROUGH,
    MODELS,
    damage_bytes,
    is_refused,
)
from support.model_files import write

pytestmark = pytest.mark.usefixtures("without_child")
TRIALS = 100
FEWER_TRIALS = {"a.step": 10, "a.3mf": 50}  # Their libraries are slow to start.
FINDINGS = sorted((Path(__file__).parent / "fuzz_findings").glob("*"))


def count_refused(folder, name, damage, trials):
    write(folder, FILES)
    path, rng, refused = folder / LOADED_THROUGH.get(name, name), random.Random(name), 0
    assert not is_refused(path)
    for _ in range(trials):
        write(folder, {name: damage(FILES[name], rng)})
        refused += is_refused(path)
    return refused


@pytest.mark.parametrize("name", MODELS)
def test_damaged_bytes(tmp_path, name):
    assert count_refused(tmp_path, name, damage_bytes, FEWER_TRIALS.get(name, TRIALS)) > 0


@pytest.mark.parametrize("name", ["a.gltf", "a.dae", "teaching.dae", "a.mtlx", "a.3mf"])
def test_missing_values_and_values_of_the_wrong_type(tmp_path, name):
    trials = FEWER_TRIALS.get(name, 2 * TRIALS)
    assert count_refused(tmp_path, name, DAMAGE_STRUCTURE[Path(name).suffix], trials) > 0


@pytest.mark.slow
def test_usd_properties_of_the_wrong_type(tmp_path):
    assert count_refused(tmp_path, "a.usda", DAMAGE_STRUCTURE[".usda"], TRIALS) > 0


@pytest.mark.parametrize("finding", FINDINGS, ids=lambda path: path.name)
def test_what_the_fuzzer_found_is_read_or_refused(tmp_path, finding):
    name = f"a{finding.suffix}"
    write(tmp_path, FILES | {name: finding.read_bytes()})
    is_refused(tmp_path / LOADED_THROUGH.get(name, name))  # It raises on anything else.


@pytest.mark.parametrize("error", [AttributeError, IndexError, KeyError, TypeError, ValueError])
def test_a_bug_is_not_taken_for_damage_even_where_a_bad_part_would_be_left_out(
    tmp_path, monkeypatch, error
):
    def faulty_conversion(transform):
        raise error("planted")

    monkeypatch.setattr(materials, "_uv_matrix", faulty_conversion)
    write(tmp_path, FILES)
    expected = (
        rf"^a\.glb: .*bug in rayfarm.*{error.__name__}.*materials\.py:\d+ .*faulty_conversion"
    )
    with pytest.raises(ImporterBugError, match=expected):
        is_refused(tmp_path / "a.glb")
