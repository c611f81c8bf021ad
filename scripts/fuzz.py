"""Fuzzes one format's parser with atheris. Linux only.

    .venv/bin/uv pip install --python .venv/bin/python --group fuzz
    .venv/bin/python scripts/fuzz.py gltf [--seconds 120]

An input is a finding if it reveals a bug, gives a model that a kernel cannot trust, or takes far
more memory or time than its size warrants. One input for each kind of finding is saved where
`tests/importers/test_damage.py` runs it from then on.
"""

import argparse
import hashlib
import random
import resource
import sys
import tempfile
import time
import traceback
import zlib
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import atheris

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

with atheris.instrument_imports(include=["rayfarm_core.importers", "rayfarm_core.geometry"]):
    from rayfarm_core.importers import file_types, registry
    from rayfarm_core.importers.isolation import parent
    from support import damaged_files
    from support.importing import run_here
    from support.model_files import write

    for extension in file_types.MODEL_EXTENSIONS:
        registry.reader_of(f"a{extension}")

MAX_ADDRESS_SPACE = 3 << 30
MAX_SECONDS = 2


class Target:
    def __init__(self, suffix: str, folder: Path, findings: Path) -> None:
        self._name, self._folder, self._findings = f"a{suffix}", folder, findings
        self._damage_structure = damaged_files.DAMAGE_STRUCTURE.get(suffix)
        self._seen: set[str] = set()
        write(folder, damaged_files.FILES)

    def run(self, data: bytes) -> None:
        write(self._folder, {self._name: data})
        started = time.process_time()
        try:
            damaged_files.is_refused(
                self._folder / damaged_files.LOADED_THROUGH.get(self._name, self._name)
            )
        except Exception as error:
            cause = error
            while earlier := cause.__cause__ or (cause.__suppress_context__ and cause.__context__):
                cause = earlier
            frames = traceback.extract_tb(cause.__traceback__)
            ours = [frame for frame in frames if "site-packages" not in frame.filename][-2:]
            places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours)
            self._save(data, f"{type(cause).__name__} in {places}", str(cause))
        if time.process_time() - started > MAX_SECONDS:
            self._save(data, "Slow", "")

    def mutate(self, data: bytes, max_size: int, seed: int) -> bytes:
        """Mix libFuzzer's mutations with some that keep the syntax, and so reach further in."""
        rng = random.Random(seed)
        if self._damage_structure and rng.random() < 0.8:
            with suppress(
                ValueError, LookupError, ParseError, BadZipFile, zlib.error, EOFError, RuntimeError
            ):
                return self._damage_structure(data, rng)[:max_size]
        if data and rng.random() < 0.5:
            return damaged_files.damage_bytes(data, rng)[:max_size]
        return atheris.Mutate(data, max_size)

    def _save(self, data: bytes, kind: str, detail: str) -> None:
        if kind not in self._seen:
            self._seen.add(kind)
            name = hashlib.sha256(data).hexdigest()[:8] + Path(self._name).suffix
            write(self._findings, {name: data})
            print(f"Finding {name}: {kind}: {detail[:100]}", flush=True)


def main() -> None:
    formats = sorted({Path(name).suffix[1:] for name in damaged_files.MODELS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=formats)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--findings", type=Path, default=TESTS / "importers/fuzz_findings")
    parser.add_argument("--corpus", type=Path, help="a folder that keeps inputs between runs")
    options = parser.parse_args()
    suffix, folder = f".{options.format}", Path(tempfile.mkdtemp(prefix="rayfarm-fuzz-"))
    print(f"Working in {folder}, which libFuzzer's exit leaves behind.", flush=True)
    corpus = options.corpus or folder / "corpus"
    write(corpus, {n: data for n, data in damaged_files.FILES.items() if n.endswith(suffix)})
    parent.run = run_here
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE, MAX_ADDRESS_SPACE))
    target = Target(suffix, folder, options.findings)
    flags = [f"-max_total_time={options.seconds}", "-timeout=30", "-max_len=16384"]
    flags += [f"-artifact_prefix={folder}/", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], target.run, custom_mutator=target.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
