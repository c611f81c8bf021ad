"""Lets tests that read many small files skip the child process."""

import io
import pkgutil

import pytest

from rayfarm_core.importers.isolation import ipc, parent


@pytest.fixture
def without_child(monkeypatch):
    """Run parsers in this process, saving 0.15 s a file. Results still go through `ipc`."""

    def run(function, arguments, classes=()):
        stream = io.BytesIO()
        ipc.send(pkgutil.resolve_name(function)(**arguments), stream)
        stream.seek(0)
        return ipc.receive(stream, classes, 2**32)

    monkeypatch.setattr(parent, "run", run)
