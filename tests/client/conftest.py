import json
import logging
import signal
import sys
from dataclasses import dataclass

import pytest

import rayfarm
from rayfarm._cli import main
from support.relay import Relay


@pytest.fixture
def client(farm):
    with rayfarm.Client(farm.url) as connected:
        yield connected


@pytest.fixture
def relay(farm):
    started = Relay(farm.url)
    yield started
    started.stop()


@dataclass
class CliResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("rayfarm")
    on_sigterm = signal.getsignal(signal.SIGTERM)

    def run(*arguments, status=0):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as end:
            patch.setattr(sys, "argv", ["rayfarm", *map(str, arguments)])
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", True)
            main()
        result = CliResult(end.value.code, *capfd.readouterr())
        assert result.status == status, result
        return result

    yield run
    signal.signal(signal.SIGTERM, on_sigterm)


@pytest.fixture
def farm_cli(cli, farm, monkeypatch):
    monkeypatch.setenv("RAYFARM_SERVER", farm.url)
    return cli
