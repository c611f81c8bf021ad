"""Other revisions of this repository, to measure the working tree against."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def last_release() -> str:
    names = [path.name for path in (ROOT / "tests/promises/releases").iterdir()]
    return git("log", "--no-walk", "--format=%h", *names).decode().split()[0]


def git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=ROOT)


def extract_revision(revision: str, folder: Path) -> Path:
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=git("archive", revision), check=True)
    return folder
