"""The OpenAPI document, checked by two outside tools against a listening server."""

import importlib
import io
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from PIL import Image

from support.api import scene
from support.cad_files import zip_bytes
from support.model_files import OBJ_TRIANGLE


def run(*command, folder):
    command = [sys.executable, "-m", *map(str, command)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.fixture
def served(start):
    return start(over_tcp=True, token="admin-secret")


def test_a_generated_client_can_submit_poll_and_download(served, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(served.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = "--path openapi.json --config config.json --meta none --output-path generated"
    run(
        "openapi_python_client",
        "generate",
        *options.split(),
        "--fail-on-warning",
        folder=tmp_path,
    )
    monkeypatch.syspath_prepend(tmp_path)

    def call(operation, *arguments, **options):
        module = importlib.import_module(f"generated.api.{operation}")
        return module.sync(*arguments, client=client, **options)

    generated, models = map(importlib.import_module, ("generated", "generated.models"))
    with generated.AuthenticatedClient(str(served.base_url), "admin-secret") as client:
        camera = {"position": [0, 1, 5], "look_at": [0, 0, 0]}
        checker = {"type": "diffuse", "color": {"type": "checker", "a": {"type": "noise"}}}
        document = scene(camera=camera, materials={"paint": checker})
        job = call("jobs.submit_job", body=models.Scene.from_dict(document))
        assert isinstance(job, models.Job), job.detail
        stored = served.get(f"/v1/jobs/{job.id}/scene").json()
        assert stored["materials"]["paint"]["color"]["a"]["type"] == "noise"
        served.farm.render(job.id)
        assert call("jobs.get_job", job.id, wait=60).status == "succeeded"
        assert Image.open(
            io.BytesIO(call("results.download_image", job.id).payload.read())
        ).size == (12, 8)
        assert call("jobs.get_job", "absent").detail == "there is no such job"


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(served, tmp_path):
    job = served.rendered(render={"passes": ["normal"]})
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\ninclude-path-regex = "^/v1/jobs/."\nparameters = {{ id = "{job}" }}\n'
        '[[operations]]\ninclude-name = "DELETE /v1/jobs/{id}"\nparameters = { id = "absent" }\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    report = run(
        *("schemathesis.cli", "run", f"{served.base_url}/openapi.json", "--seed=1"),
        *("--header=Authorization: Bearer admin-secret", "--phases=fuzzing", "--max-examples=5"),
        f"--checks={checks},response_schema_conformance",
        *("--suppress-health-check=all", "--generation-database=none", "--no-shrink"),
        folder=tmp_path,
    )
    assert int(re.search(r"Tested: (\d+)", report)[1]) > 40


def test_every_json_body_has_an_example_that_the_farm_accepts(locked):
    sent = 0
    for path, operations in locked.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                job = locked.rendered() if path.endswith("extend") else locked.submit()
                url = path.replace("{id}", "cornell" if "examples" in path else job)
                url = url.replace("{owner}", "admin")
                if path.endswith("conversions"):
                    archive = zip_bytes({"chair.obj": OBJ_TRIANGLE})
                    body["example"]["assets"]["chair.zip"] = locked.upload(archive)
                response = locked.request(method, url, json=body["example"])
                # An estimate renders a sample, and this farm has no worker.
                is_valid = path.endswith("estimates") and "no worker is up" in response.text
                assert response.is_success or is_valid, (path, response.text)
                sent += 1
    assert sent >= 8


def test_the_served_schema_accepts_a_scene_and_refuses_a_misspelt_key(api):
    validator = jsonschema.Draft202012Validator(api.get("/v1/schema").json())
    assert validator.is_valid(scene()) and not validator.is_valid(scene(rendr={}))


def test_the_manual_names_every_limit(api):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    limits = api.get("/v1/farm").json()["limits"]
    assert [name for name in limits if f"RAYFARM_{name.upper()}" not in manual] == []
