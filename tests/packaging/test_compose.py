"""The compose file, as Compose itself resolves it. No Docker engine is needed for that."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

COMPOSE_FILE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {"RAYFARM_TOKEN": "admin", "RAYFARM_JOIN_TOKEN": "join", "POSTGRES_PASSWORD": "p@ss/word"}

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")


def resolve(variables):
    files = ["--file", COMPOSE_FILE, "--env-file", os.devnull]
    return subprocess.run(
        ["docker-compose", *files, "config", "--format", "json"],
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    return json.loads(resolve(SECRETS).stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = resolve({name: value for name, value in SECRETS.items() if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr


def test_only_the_server_is_published_and_only_on_loopback(services):
    published = [
        (name, port["host_ip"], port["target"])
        for name, service in services.items()
        for port in service.get("ports", ())
    ]
    assert published == [("server", "127.0.0.1", 8000)]


def test_a_worker_gets_the_join_token_and_no_other_secret(services):
    secrets = set(services["worker"]["environment"].values()) & set(SECRETS.values())
    assert secrets == {"join"}


def test_one_worker_has_every_core_and_several_each_have_a_quota(services):
    assert (services["worker"]["scale"], services["worker"].get("cpus", 0)) == (1, 0)
    several = json.loads(resolve(SECRETS | {"WORKERS": "4", "WORKER_CPUS": "2"}).stdout)
    assert (several["services"]["worker"]["scale"], several["services"]["worker"]["cpus"]) == (4, 2)


def test_every_service_has_a_health_check_and_a_volume(services):
    assert all(
        service["healthcheck"]["test"] and service["volumes"] for service in services.values()
    )
