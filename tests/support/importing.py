"""Lets tests that read many small files skip the child process."""

import io
import pkgutil

import pytest

from rayfarm_core.importers import sandbox, wire


@pytest.fixture
def without_child(monkeypatch):
    """Readers run here, and their results still cross the wire. It saves 0.15 s a file."""

    def run(function, arguments, classes=()):
        stream = io.BytesIO()
        wire.send(pkgutil.resolve_name(function)(**arguments), stream)
        stream.seek(0)
        return wire.receive(stream, classes, 2**32)

    monkeypatch.setattr(sandbox, "run", run)
