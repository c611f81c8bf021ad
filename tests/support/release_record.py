"""Records a release in `tests/promises/releases/NAME`, for every later one to be tested against.

    PYTHONPATH=tests PYTHON_OF_THE_RELEASE -m support.release_record NAME

| File | Holds |
|---|---|
| `data.tar.xz` | A data folder that the release wrote, with jobs in every state |
| `answers.json` | The ids and tokens in that folder, and what the release answered on opening it |
| `surface.json` | What `support.public_surface` lists |

A record is never edited. Only the command line and HTTP are used, so any release can be recorded.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image

from support.farm import Farm, wait_for

RELEASES = Path(__file__).parents[1] / "promises/releases"
ADMIN_TOKEN = "administrator-of-the-recorded-farm"
KEEP_FOR_EVER = {"RAYFARM_RETENTION_DAYS": "0", "RAYFARM_ASSET_RETENTION_DAYS": "0"}
# These describe the running server, and not what is stored.
LIVE_FIELDS = {"waiting", "eta_seconds", "preview_version"}

PASSES = ["depth", "distance", "normal", "albedo", "object_id", "class_id", "sample_count"]
FLOOR = {"type": "quad", "corner": [-3, 0, 3], "u": [6, 0, 0], "v": [0, 0, -6], "name": "floor"}
BALL = {"type": "sphere", "center": [-0.7, 0.5, 0], "radius": 0.5, "material": {"type": "glass"}}
SCENE = {
    "camera": {"position": [0, 2, 4], "look_at": [0, 0.5, 0]},
    "objects": [FLOOR, BALL | {"name": "ball", "class": "toys"}],
    "lights": [{"type": "point", "position": [1, 3, 1], "intensity": 20}],
    "environment": {"color": [0.2, 0.3, 0.4]},
    "render": {"width": 16, "height": 12, "samples": 4},
}
PHOTON = {"type": "photon", "photons": 500, "caustic_photons": 500}
VARIANTS = {
    "photon mapping": {"render.integrator": PHOTON},
    "light tracing": {"render.integrator": {"type": "light_tracing"}},
    "denoised": {"render.denoise": True},
    "adaptive": {"render.adaptive": {"tolerance": 0.1}, "render.samples": 128},
    "crop": {"render.crop": {"x": 3, "y": 2, "width": 9, "height": 7}},
    "shadow catcher": {"objects[0].shadow_catcher": True, "render.transparent_background": True},
}
MODEL = (
    b"mtllib part.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl a\nf 1/1 2/2 3/3\n"
)


def open_farm(release, folder, cpus):
    """Unpack a release's data folder, and return a farm that is ready to start on it."""
    farm = Farm(folder, cpus=cpus, token=ADMIN_TOKEN, env=KEEP_FOR_EVER)
    with tarfile.open(RELEASES / release / "data.tar.xz") as archive:
        archive.extractall(farm.data_dir, filter="data")
    return farm


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def answer_to(farm, path, token):
    """GET a path. JSON comes back as it is, and a file as the digests of its pixels."""
    response = farm.http.get(path, headers=bearer(token))
    if not response.is_success:
        return response.status_code
    if "json" in response.headers["content-type"]:
        return json.loads(response.text, object_hook=_without_live_fields)
    return _digests(response.content)


def _without_live_fields(fields):
    return {key: value for key, value in fields.items() if key not in LIVE_FIELDS}


def _digests(content):
    """Decode before hashing, since another version of an encoder may choose other bytes."""
    if content[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            images = [name for name in archive.getnames() if name != "manifest.json"]
            return {name: _digests(archive.extractfile(name).read()) for name in images}
    metadata = {}
    if content.startswith(b"PK"):
        arrays = dict(np.load(io.BytesIO(content)))
        metadata = {"metadata": json.loads(arrays.pop("metadata").item())}
    elif content.startswith(b"\x76\x2f\x31\x01"):
        with tempfile.NamedTemporaryFile(suffix=".exr") as file:
            Path(file.name).write_bytes(content)
            channels = OpenEXR.File(file.name, separate_channels=True).channels()
            arrays = {name: channel.pixels for name, channel in channels.items()}
    else:
        arrays = {"pixels": np.asarray(Image.open(io.BytesIO(content)))}
    return metadata | {
        name: f"{array.dtype} {array.shape} {hashlib.sha256(array.tobytes()).hexdigest()[:16]}"
        for name, array in arrays.items()
    }


def _post(farm, path, body=None, **options):
    return farm.http.post(path, json=body, **options).raise_for_status().json()


def _scene(**render):
    return SCENE | {"render": SCENE["render"] | render}


def _upload_model(farm):
    texture = io.BytesIO()
    Image.fromarray(np.arange(48, dtype=np.uint8).reshape(4, 4, 3) * 5).save(texture, "png")
    files = {
        "part.obj": MODEL,
        "part.mtl": b"newmtl a\nmap_Kd a.png\n",
        "a.png": texture.getvalue(),
    }
    assets = {name: farm.upload(content) for name, content in files.items()}
    return {"objects": [*SCENE["objects"], {"type": "model", "file": "part.obj"}], "assets": assets}


def _start_rendering(farm, name, **render):
    job = farm.submit(_scene(samples=32768, **render), name=name)
    wait_for(lambda: farm.job(job)["progress"] > 0.02, every=0.01)
    return job


def _fill(farm):
    """Make tokens, assets and jobs in every state, and return how to find them."""
    made = {owner: _post(farm, "/v1/tokens", {"owner": owner}) for owner in ("shop", "lab", "gone")}
    farm.http.delete(f"/v1/tokens/{made['gone']['id']}").raise_for_status()
    tokens = {owner: token["token"] for owner, token in made.items()} | {"admin": ADMIN_TOKEN}
    farm.http.headers.update(bearer(tokens["shop"]))
    farm.get("/v1/webhooks/secret")
    farm.upload(b"an asset that no job uses")

    still = json.dumps(_scene(passes=PASSES) | _upload_model(farm) | {"name": "Größe 1, 椅子"})
    request = {"content": still, "headers": {"Idempotency-Key": "order 1"}}
    jobs = {"still": farm.finish(_post(farm, "/v1/jobs", **request)["id"])["id"]}
    jobs["extended"] = _post(farm, f"/v1/jobs/{jobs['still']}/extend", {"samples": 8})["id"]
    turntable = {"frames": 3, "turntable": True}
    jobs["animation"] = farm.submit(_scene(passes=PASSES), animation=turntable, priority=70)
    variants = [{"name": name, "set": changes} for name, changes in VARIANTS.items()]
    batch = _post(farm, "/v1/batches", {"name": "films", "base": SCENE, "variants": variants})
    jobs |= dict(zip(VARIANTS, batch["jobs"], strict=True))
    for job in jobs.values():
        farm.finish(job)

    damaged = {"objects": [{"type": "model", "file": "bad.glb"}]}
    jobs["failed"] = farm.submit(SCENE | damaged, assets={"bad.glb": farm.upload(b"glTF, cut")})
    farm.finish(jobs["failed"], "failed")
    jobs["cancelled"] = _start_rendering(farm, "cancelled")
    _post(farm, f"/v1/jobs/{jobs['cancelled']}/cancel")
    jobs["paused"] = _start_rendering(farm, "paused", passes=["normal"])
    _post(farm, f"/v1/jobs/{jobs['paused']}/pause")
    jobs["interrupted"] = _start_rendering(farm, "interrupted")
    farm.stop()
    farm.workers.pop().stop()
    jobs["queued"] = farm.start().submit(SCENE, name="queued", priority=0, time_limit=600)
    return {"tokens": tokens, "jobs": jobs, "batch": batch["id"], "still_request": request}


def _paths_to_record(record):
    """Yield whose token asks, and for what."""
    jobs, batch = record["jobs"], f"/v1/batches/{record['batch']}"
    still, animation = f"/v1/jobs/{jobs['still']}", f"/v1/jobs/{jobs['animation']}"
    paths = ["/v1/jobs", "/v1/batches", "/v1/assets", "/v1/changes", "/v1/webhooks/secret"]
    paths += [batch, f"{batch}/archive", f"{animation}/archive?format=exr"]
    paths += [f"{still}/image?format={name}" for name in ("png", "tiff", "exr")]
    paths += [f"{still}/image?pass={name}" for name in PASSES]
    paths += [f"{animation}/image?format=npz&frame={number}" for number in (2, 3)]
    paths += [f"/v1/jobs/{jobs['denoised']}/image?format=npz&denoised=false"]
    for job in jobs.values():
        parts = ["scene", "report", "frames", "logs", "image?format=npz"]
        paths += [f"/v1/jobs/{job}/{part}" for part in parts]
    yield from (("shop", path) for path in paths)
    yield from (("lab", path) for path in ["/v1/jobs", "/v1/assets", still])
    yield from [("gone", "/v1/jobs"), ("admin", "/v1/tokens"), ("admin", still)]


def _pack(data_dir, path):
    def keep(member):
        if member.name.endswith((".reserve", ".lock")):  # 4 MB of zeros, and no data.
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(path, "w:xz") as archive:
        for child in sorted(data_dir.iterdir()):
            archive.add(child, child.name, filter=keep)


def record_release(release, scratch):
    folder = RELEASES / release
    folder.mkdir(parents=True)
    with Farm(scratch / "writing", cpus=0, token=ADMIN_TOKEN, env=KEEP_FOR_EVER) as farm:
        farm.add_worker("node-1")  # The server's own cores would be stored under the host's name.
        record = _fill(farm)
        farm.stop()
    _pack(farm.data_dir, folder / "data.tar.xz")
    with open_farm(release, scratch / "reading", cpus=0) as farm:
        record["answers"] = {
            f"{owner} {path}": answer_to(farm, path, record["tokens"][owner])
            for owner, path in _paths_to_record(record)
        }
        surface = subprocess.check_output(
            [sys.executable, "-m", "support.public_surface", farm.url]
        )
    (folder / "answers.json").write_text(json.dumps(record, separators=(",", ":")) + "\n")
    (folder / "surface.json").write_bytes(surface)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record_release(sys.argv[1], Path(temporary))
