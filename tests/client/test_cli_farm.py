"""The commands that talk to a farm, against a real one."""

import json
import signal
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest
from PIL import Image

import rayfarm
from support.farm import RAYFARM, Farm
from support.ies_files import WALL_WASHER
from support.labelled_scenes import flat_scene, square
from support.relay import refuse
from support.small_scenes import ball, endless, spinning, write, write_model


def test_submit_and_render_write_the_same_file(farm_cli):
    model, size = write_model(Path("model")), ["--width", 9, "--height", 7, "--samples", 2]
    result = farm_cli("submit", model, "-o", "remote.exr", *size, "--tile-size", 4, "--json")
    farm_cli("render", model, "-o", "local.exr", *size, "--cpus", 1)
    assert Path("remote.exr").read_bytes() == Path("local.exr").read_bytes()
    assert (result.json["status"], result.json["name"]) == ("succeeded", "wedge")
    assert "100%" in result.err
    assert all(f"warning: {warning}" in result.err for warning in result.json["warnings"])


def test_an_ies_profile_travels_to_the_farm(farm_cli):
    Path("Wall washer.IES").write_text(WALL_WASHER)
    lamp = {"type": "point", "position": [0, 3, 3], "ies": "Wall washer.IES", "intensity": 9}
    write(Path("lit.json"), ball(lights=[lamp], environment={"sky": {}}))
    farm_cli("render", "lit.json", "-o", "local.exr", "--cpus", 1)
    farm_cli("submit", "lit.json", "-o", "remote.exr")
    assert Path("remote.exr").read_bytes() == Path("local.exr").read_bytes()
    Path("Wall washer.IES").write_text(WALL_WASHER[:-20])
    assert "Wall washer.IES: is cut short" in farm_cli("submit", "lit.json", status=1).err


def test_the_default_output_name_is_the_sanitized_job_name(farm_cli):
    write(Path("ball.json"), ball(name="../up #1"))
    job = farm_cli("submit", "ball.json", "--json").json
    assert Image.open(f"up_1-{job['id'][:8]}.png").size == (12, 8)


def test_a_failed_job_prints_its_json_and_one_error_line(farm_cli):
    Path("broken.obj").write_text("v 0 0 0\nf 1 2 3\n")
    result = farm_cli("submit", "broken.obj", "-o", "a.png", "--json", status=1)
    assert result.json["status"] == "failed"
    assert result.err.splitlines()[-1].endswith(result.json["error"])
    assert not Path("a.png").exists()


def test_a_detached_job_is_listed_downloaded_extended_and_deleted(farm_cli):
    name = f"[bold]{uuid.uuid4().hex}[/nothing]"
    write(Path("spin.json"), spinning())
    passes = "--set", 'render.passes=["normal"]'
    id = farm_cli("submit", "spin.json", "--detach", "--name", name, *passes).out.strip()
    assert farm_cli("logs", id, "--follow").out
    assert "succeeded, 100%" in farm_cli("status", id).out
    assert farm_cli("jobs", "--search", name).out.splitlines()[1].split()[::5] == [id, name]

    farm_cli("download", id, "-o", "plain/#.png", "--frames", "1,3")
    assert sorted(path.name for path in Path("plain").iterdir()) == ["1.png", "3.png"]
    display_options = [
        "--exposure=-2",
        "--tone-mapping=agx",
        "--bit-depth=16",
        "--pass=normal",
        "--max-size=3",
    ]
    files = {Path("plain/1.png").read_bytes()}
    for option in display_options:
        farm_cli("download", id, "-o", "option.png", "--frames", 1, option)
        files.add(Path("option.png").read_bytes())
    assert len(files) == 1 + len(display_options)
    assert "no depth pass" in farm_cli("download", id, "--pass=depth", status=1).err

    more = farm_cli("extend", id, "--samples", 4, "--frames", "2-3", "-o", "more/#.npz", "--json")
    assert (more.json["parent"], len(list(Path("more").iterdir()))) == (id, 3)
    assert "no job or batch" in farm_cli("delete", id, "0" * 20, status=1).err
    assert farm_cli("delete", id).out == f"{id} deleted\n"


def test_a_batch_file_becomes_named_files_or_an_archive(farm_cli):
    write(Path("shop/scenes/ball.json"), ball())
    variants = [{"name": f"grey {n}", "set": {"materials.paint.color": n / 4}} for n in (1, 2)]
    write(Path("shop/greys.json"), {"base": "scenes/ball.json", "variants": variants})
    assert "{name}" in farm_cli("submit", "shop/greys.json", "-o", "a.png", status=1).err
    batch = farm_cli("submit", "shop/greys.json", "-o", "{name}/a.png", "--width", 5, "--json").json
    assert (batch["name"], batch["status"]) == ("greys", "succeeded")
    assert Image.open("grey_2/a.png").size == (5, 8)
    assert "2 succeeded" in farm_cli("status", batch["id"]).out
    assert "does not apply" in farm_cli("finish", batch["id"], status=1).err
    farm_cli("download", batch["id"], "-o", "all.tar", "--format", "jpg")
    with tarfile.open("all.tar") as archive:
        assert archive.getnames() == ["grey_1.jpg", "grey_2.jpg", "manifest.json"]


def test_ctrl_c_leaves_the_job_to_be_controlled_later(farm_cli, tmp_path):
    command = [*RAYFARM, "submit", write(tmp_path / "endless.json", endless()), "-o", "a.png"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        id = process.stderr.readline().split()[-1]
        try:
            assert farm_cli("pause", id).out == f"{id} paused\n"
            process.send_signal(signal.SIGINT)
            assert f"rayfarm download {id}" in process.stderr.read()
            assert farm_cli("resume", id).out == f"{id} queued\n"
        finally:
            cancelled = farm_cli("cancel", id)
    assert (process.returncode, cancelled.out) == (130, f"{id} cancelled\n")
    assert "was cancelled" in farm_cli("download", id, status=1).err


def test_a_worker_is_listed_drained_and_resumed(farm_cli, farm):
    (name,) = (each["name"] for each in farm_cli("workers", "--json").json["items"])
    try:
        assert "drain" in farm_cli("workers", "drain", name).out
        assert "drain" in farm_cli("workers").out.splitlines()[1]
    finally:
        farm_cli("workers", "resume", name)
    farm.wait_for_worker()


def test_a_video_that_the_farm_cannot_make_is_refused_before_rendering(cli, relay):
    relay.faults += [("GET", "/v1/farm", refuse(200, content=b'{"extras": []}'))]
    scene = write(Path("spin.json"), spinning())
    assert "[video]" in cli("submit", scene, "-o", "a.mp4", "--server", relay.url, status=1).err
    assert not relay.seen("POST", "/v1/jobs")


def test_a_missing_texture_is_refused_before_anything_is_sent(cli, relay):
    model = write_model(Path("model"))
    Path("model/Paint.mtl").write_text("newmtl paint\nmap_Kd lost.png\n")
    submit = "submit", model, "--server", relay.url, "--detach", "--width", 4, "--height", 4
    assert cli(*submit, status=1).err.count("lost.png") == 1
    assert not relay.seen("POST", "/v1/")
    for remedy in ("allow_missing=true", 'material={"type": "mirror"}'):
        assert "lost.png" in cli(*submit, "--set", f"objects[0].{remedy}").err
    Path("model/Paint.mtl").unlink()
    assert "paint.MTL" in cli(*submit).err


@pytest.fixture(scope="module")
def locked_farm(tmp_path_factory):
    limits = {"RAYFARM_MAX_ASSET_BYTES": "1000", "RAYFARM_MAX_BODY_BYTES": "1000"}
    with Farm(tmp_path_factory.mktemp("farm"), cpus=0, token="the-admin", env=limits) as started:
        yield started


def test_a_413_during_an_upload_is_reported(locked_farm, tmp_path):
    client = rayfarm.Client(locked_farm.url, token=locked_farm.token, retry_seconds=0)
    (tmp_path / "big.stl").write_bytes(bytes(30_000_000))
    with pytest.raises(rayfarm.Refused, match="RAYFARM_MAX_ASSET_BYTES"):
        client.submit(tmp_path / "big.stl")
    with pytest.raises(rayfarm.Refused, match="RAYFARM_MAX_BODY_BYTES"):
        client.submit(ball(classes=[f"{n:1000}" for n in range(20_000)]))


def test_a_token_works_until_it_is_revoked(cli, locked_farm, monkeypatch):
    def run_with(token, *arguments, **expected):
        monkeypatch.setenv("RAYFARM_TOKEN", token)
        return cli(*arguments, "--server", locked_farm.url, **expected)

    administrator = locked_farm.token
    assert "RAYFARM_TOKEN" in run_with("", "jobs", status=1).err
    token = run_with(administrator, "tokens", "create", "shop").out
    assert run_with(token, "jobs", "--json").json == {"items": []}
    run_with(token, "tokens", "list", status=1)
    listed = run_with(administrator, "tokens", "list").out
    assert "shop" in listed and token.strip() not in listed
    run_with(administrator, "tokens", "revoke", listed.splitlines()[1].split()[0])
    run_with(token, "jobs", status=1)


def test_annotations_masks_and_mattes_from_a_farm_are_those_made_here(farm_cli):
    scene = flat_scene(
        square("a"), square("b", 0.5, z=1), animation={"frames": 2, "turntable": True}
    )
    scene["render"]["passes"] = ["object_id", "depth", "flow", "cryptomatte"]
    path = write(Path("squares.json"), scene)
    job = farm_cli("submit", path, "-o", "coco.json", "--tile-size", 5, "--json").json["id"]
    farm_cli("render", path, "-o", "local.json")
    remote, local = (json.loads(Path(name).read_text()) for name in ("coco.json", "local.json"))
    assert remote["annotations"] == local["annotations"]
    assert remote["annotations"][0]["visible_share"] == 0.5
    farm_cli("download", job, "-o", "masks.tar", "--pass", "object_id", "--raw")
    with tarfile.open("masks.tar") as archive:
        assert archive.getnames()[:2] == [image["file_name"] for image in remote["images"]]
        assert Image.open(archive.extractfile("frame_0001.png")).getpixel((0, 20)) == 1
        assert json.load(archive.extractfile("manifest.json"))["files"][0]["poses"].keys() == {
            *"12"
        }
    farm_cli("download", job, "-o", "z#.png", "--pass", "depth", "--raw", "--depth-unit", 0.5)
    assert Image.open("z1.png").getpixel((0, 20)) == 10
    farm_cli("download", job, "-o", "remote#.exr")
    farm_cli("render", path, "-o", "local#.exr")
    assert Path("remote1.exr").read_bytes() == Path("local1.exr").read_bytes()

    plain = write(Path("ball.json"), ball())
    assert "need the object_id pass" in farm_cli("submit", plain, "-o", "a.json", status=1).err
    job = farm_cli("submit", plain, "--json").json["id"]
    assert "need the object_id pass" in farm_cli("download", job, "-o", "a.json", status=1).err


def test_a_farm_relights_and_converts_as_a_local_render_does(farm_cli):
    lamp = {"type": "point", "position": [0, 3, 3], "intensity": 9, "light_group": "key light"}
    write(Path("lit.json"), spinning(2) | {"lights": [lamp]})
    scene = "lit.json", "--set", 'render.passes=["light_groups"]'
    look = "--lights", "key light:2*#ffd0a0,default:0.5", "--white-balance", 4000
    job = farm_cli("submit", *scene, "-o", "plain.webp", "--json").json["id"]
    for name, options in ("##.exr", (*look, "--color-space", "ACEScg")), ("all.webp", look):
        farm_cli("download", job, "-o", f"remote/{name}", *options)
        farm_cli("render", *scene, "-o", f"local/{name}", *options, "--cpus", 1)
    for name in "01.exr", "02.exr", "all.webp":
        assert Path("remote", name).read_bytes() == Path("local", name).read_bytes()
    assert Path("plain.webp").read_bytes() != Path("remote/all.webp").read_bytes()
    assert "key light" in farm_cli("download", job, "--lights", "key:2", status=1).err
    assert (
        "key light" in farm_cli("submit", *scene, "-o", "a.mov", "--lights", "key:2", status=1).err
    )
