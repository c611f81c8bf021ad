"""Lets tests that read many small files skip the parser subprocess."""

import io
import pkgutil

import pytest

from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.isolation import ipc, parent


def run_here(function, arguments, classes=()):
    """Do what `parent.run` does, in this process. Results still go through `ipc`."""
    stream = io.BytesIO()
    with error_context():
        ipc.send(pkgutil.resolve_name(function)(**arguments), stream)
    stream.seek(0)
    return ipc.receive(stream, classes, 2**32)


@pytest.fixture
def without_child(monkeypatch):
    """Run parsers in this process, saving 0.15 s for each load."""
    monkeypatch.setattr(parent, "run", run_here)
