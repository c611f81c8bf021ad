import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from rayfarm_core.cache import LruCache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import load_image
from rayfarm_core.importers.errors import ImporterBugError
from rayfarm_core.importers.isolation import ipc, parallel, parent
from support.model_files import (
    TRIANGLE,
    Gltf,
    as_assets,
    image_bytes,
    load,
    placed_triangles,
    write,
)

READERS = """
import os, pathlib, sys, time
def look(): print("noise"); return [dict(os.environ), os.getpid(), sorted(sys.modules)]
def crash(): os.abort()
def stopped(): os.kill(os.getpid(), 15)
def hang(note):
    pathlib.Path(note + "~").write_text(str(os.getpid()))
    os.rename(note + "~", note)
    time.sleep(600)
def work(seconds):
    import resource
    end = time.process_time() + seconds
    while time.process_time() < end: pass
    return [os.getpid(), resource.getrlimit(resource.RLIMIT_CPU)[0]]
calls = []
def crash_on_second_call():
    calls.append(1)
    return os.getpid() if len(calls) == 1 else os.abort()
def large_arrays():
    import numpy
    alone, whole = (numpy.full(20_000_001, 7, "u1") for _ in range(2))
    return [alone[3:], whole, whole[5:]]
def allocate(size): return len(bytes(size))
def bug(): return misspelt_name
def meet(folder, count):
    pathlib.Path(folder, f"{os.getpid()}.pid").touch()
    while len(list(pathlib.Path(folder).glob("*.pid"))) < count: time.sleep(0.01)
    return os.getpid()
"""


@pytest.fixture
def readers(tmp_path, monkeypatch):
    write(tmp_path, {"odd_readers.py": READERS})
    monkeypatch.syspath_prepend(tmp_path)


def test_a_model_and_an_image_come_back_from_a_real_child(tmp_path):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(POSITION=TRIANGLE))
    assert placed_triangles(load(gltf.save(tmp_path))).tolist() == [TRIANGLE]
    assets = as_assets({"a.png": write(tmp_path, {"a": image_bytes([[5]])})})
    assert load_image("a.png", assets, LruCache(0)).texels.tolist() == [[[5, 5, 5, 255]]]
    with pytest.raises(AssetError, match=r"^a\.glb: is truncated"):
        load(write(tmp_path, {"a.glb": gltf.glb()[:-9]}))


def test_the_child_has_no_secrets_and_no_heavy_imports(readers, monkeypatch):
    monkeypatch.setenv("RAYFARM_TOKEN", "hunter2")
    (environment, process, modules), _ = parent.run("odd_readers:look", {})
    assert process != os.getpid()
    assert "hunter2" not in environment.values()
    assert not {"pydantic", "numba", "OpenImageIO"} & set(modules)


def test_no_reader_slows_the_childs_start_by_importing_pydantic():
    code = (
        "import sys; from rayfarm_core.importers import file_types as types, registry\n"
        "for each in types.FILE_TYPES:\n"
        "    if each.reader and not each.extra: registry.format_module(each.reader)\n"
        "sys.exit('pydantic' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_crash_is_an_error(readers):
    with pytest.raises(AssetError, match=r"crashed its reader \(Abort"):
        parent.run("odd_readers:crash", {})


def test_a_shutdown_is_not_blamed_on_the_file(readers):
    with pytest.raises(InterruptedError):
        parent.run("odd_readers:stopped", {})


def test_a_hang_is_an_error(readers, monkeypatch, tmp_path):
    monkeypatch.setenv("RAYFARM_IMPORT_SECONDS", "0.5")
    with pytest.raises(AssetError, match=r"more than the limit of 0\.5 s"):
        parent.run("odd_readers:hang", {"note": str(tmp_path / "note")})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")
def test_needing_too_much_memory_is_an_error(readers, monkeypatch):
    monkeypatch.setenv("RAYFARM_IMPORT_MEMORY_GB", "1")
    with pytest.raises(AssetError, match=r"needs more than the limit of 1 GiB"):
        parent.run("odd_readers:allocate", {"size": 2**31})


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's parent-death signal")
def test_the_child_dies_with_its_parent(readers, tmp_path):
    note = tmp_path / "note"
    code = f"from {parent.__name__} import run; run('odd_readers:hang', dict(note={str(note)!r}))"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment) as process:
        try:
            wait_until(note.exists)
        finally:
            process.send_signal(signal.SIGKILL)

    def is_gone():
        try:
            return ") Z" in Path("/proc", note.read_text(), "stat").read_text()
        except OSError:
            return True

    wait_until(is_gone)


def test_a_result_over_the_limit_is_not_read():
    stream = io.BytesIO()
    ipc.send(np.zeros(1000), stream)
    with pytest.raises(ipc.TooLargeError):
        ipc.receive(io.BytesIO(stream.getvalue()), [], 7999)


@pytest.mark.parametrize(
    "item", [{"\0": "Popen", "fields": {}}, {"\0": "array", "dtype": "object", "shape": [1]}]
)
def test_a_message_cannot_make_arbitrary_objects(item):
    tree = json.dumps(item | {"number": 0}).encode()
    with pytest.raises((KeyError, ValueError), match=r"Popen|object"):
        ipc.receive(io.BytesIO(len(tree).to_bytes(8, "little") + tree + bytes(8)), [], 1000)


def test_a_format_is_imported_only_when_a_file_needs_it(readers):
    (_, _, modules), _ = parent.run("odd_readers:look", {})
    assert "rayfarm_core.importers.registry" in modules
    assert not [name for name in modules if name.startswith("rayfarm_core.importers.formats")]


def in_one_process(*calls):
    """Return each call's result or error."""
    outcomes = []
    with parent.using(parent.ParserProcess()):
        for function, arguments in calls:
            try:
                outcomes.append(parent.run(f"odd_readers:{function}", arguments)[0])
            except AssetError as error:
                outcomes.append(error)
    return outcomes


def test_each_file_in_a_reused_process_gets_the_whole_time_limit(readers, monkeypatch):
    monkeypatch.setenv("RAYFARM_IMPORT_SECONDS", "60")
    (first, first_limit), (second, second_limit) = in_one_process(
        ("work", {"seconds": 1.1}), ("work", {"seconds": 0})
    )
    assert first == second
    assert second_limit > first_limit > 60


def test_a_crash_caused_by_an_earlier_file_is_not_blamed_on_the_next(readers):
    first, second, crash, last = in_one_process(
        ("crash_on_second_call", {}), ("crash_on_second_call", {}), ("crash", {}), ("look", {})
    )
    assert isinstance(second, int)
    assert len({first, second, last[1]}) == 3
    assert "crashed its reader" in str(crash)


def test_large_arrays_arrive_whole_even_if_they_overlap(readers):
    ((alone, whole, tail),) = in_one_process(("large_arrays", {}))
    assert alone.min() == whole.min() == tail.min() == 7


def test_an_importers_bug_is_reported_as_one_with_its_traceback(readers):
    with pytest.raises(ImporterBugError) as caught:
        parent.run("odd_readers:bug", {})
    assert not isinstance(caught.value, AssetError)
    assert re.search(r"bug in rayfarm.*NameError.*odd_readers\.py:\d+ bug", str(caught.value))


def test_files_are_parsed_on_every_core_but_no_more(readers, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "GROWTH_SECONDS", 0.01)
    meet = partial(parent.run, "odd_readers:meet", {"folder": str(tmp_path), "count": 3})
    outcomes = parallel.load_all(dict.fromkeys(range(9), meet), cores=3)
    assert len({outcomes[number].result()[0] for number in range(9)}) == 3
