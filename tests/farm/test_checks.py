"""A worker opens a scene's files before the scene is submitted."""

import pytest

from support.small_scenes import TRIANGLE_OBJ, ball


@pytest.fixture
def model(farm):
    assets = {"m/a.obj": farm.upload(TRIANGLE_OBJ.format(mtl="A.mtl").encode())}
    return ball(objects=[{"type": "model", "file": "m/a.obj"}], assets=assets)


def dependencies(farm, body):
    items = farm.http.post("/v1/dependencies", json=body).raise_for_status().json()["items"]
    return {item["name"]: (item["referrer"], item["asset"]) for item in items}


def test_every_missing_file_is_listed_at_once(farm, model):
    assert dependencies(farm, model) == {"m/a.obj": (None, "m/a.obj"), "A.mtl": ("m/a.obj", None)}
    model["assets"]["m/a.mtl"] = farm.upload(b"newmtl paint\nmap_Kd x\\a.png\nmap_Ke b.png\n")
    found = dependencies(farm, model)
    assert found["A.mtl"] == ("m/a.obj", "m/a.mtl")
    assert [name for name, (_, asset) in found.items() if not asset] == ["x\\a.png", "b.png"]


def test_a_check_gives_the_error_that_the_job_would_fail_with(farm, model):
    assert "A.mtl" in farm.http.post("/v1/checks", json=model).json()["warnings"][0]
    model["assets"]["m/a.obj"] = farm.upload(b"v 0 0 0\nf 1 2 3\n")
    (issue,) = farm.http.post("/v1/checks", json=model).json()["errors"]
    assert issue["path"] == "objects[0].file"
    assert issue["message"] in farm.finish(farm.submit(model), "failed")["error"]


def test_a_check_names_the_variant_that_would_fail(farm, model):
    variants = [{"name": "whole"}, {"name": "part", "set": {"objects[0].hide": ["absent"]}}]
    response = farm.http.post("/v1/checks", json={"base": model, "variants": variants})
    assert [issue["variant"] for issue in response.json()["errors"]] == ["part"]
    check = farm.http.post("/v1/checks", json={"base": model, "variants": variants[:1]}).json()
    assert (check["scenes"], check["scenes_opened"]) == (1, 1)


def test_the_automatic_exposure_is_given_in_stops(farm):
    scene = ball(environment={"color": 16}, objects=[])
    job = farm.finish(farm.submit(scene | {"render": scene["render"] | {"exposure": "auto"}}))["id"]
    stops = farm.get(f"/v1/jobs/{job}/exposure")["stops"]
    assert 16 * 2**stops == pytest.approx(0.18, rel=0.05)
    assert farm.image(job, "png", exposure=stops) == farm.image(job, "png")
