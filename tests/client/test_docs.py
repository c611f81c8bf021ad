"""The manual's examples run, in order, against a real farm.

A comment on the line above a fenced block says what to do with it:

    <!-- run -->                      run it, as sh or as Python
    <!-- run: 1920=16 256=1 -->       the same, with these numbers replaced, to keep it small
    <!-- file: spin.json 120=4 -->    save it under that name
"""

import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from rayfarm._cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^<!-- (run|file):? ?(.*?) ?-->\n```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page_name(page):
    return str(page.relative_to(ROOT))


def blocks(page, url):
    """Yield each marked block as (its file name or None, language, text)."""
    for kind, words, language, text in BLOCK.findall(page.read_text()):
        words = words.split()
        name = words.pop(0) if kind == "file" else None
        smaller = dict(word.split("=") for word in words)
        text = re.sub(r"\w+(?:\.\d+)?", lambda word, new=smaller: new.get(word[0], word[0]), text)
        yield name, language, re.sub(r"(http://)?(127\.0\.0\.1|localhost):8000", url, text)


def script(page, url):
    """Yield one shell script for the page. Adjacent Python blocks share an interpreter."""
    for (name, language), group in itertools.groupby(blocks(page, url), lambda block: block[:2]):
        text = "".join(block[2] for block in group)
        if name:
            yield f"printf %s {shlex.quote(text)} > {shlex.quote(name)}"
        else:
            yield f"python -c {shlex.quote(text)}" if language == "python" else text


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=page_name)
def test_the_examples_of_a_page_run(page, farm, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", "\n".join(script(page, farm.url))],
        cwd=tmp_path,
        env=farm.client_environment | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-4000:]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_a_page_has_no_broken_links(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert not broken


def test_every_command_and_option_is_in_the_manual():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs" / "cli.md").read_text()))
    pending, absent = [*typer.main.get_command(app).commands.values()], set()
    for command in pending:
        pending += getattr(command, "commands", {}).values()
        options = [each.opts for each in command.params if each.opts[0].startswith("-")]
        absent |= {names[0] for names in [[command.name], *options] if not words & set(names)}
    assert not absent
