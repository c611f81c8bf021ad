"""What the farm does on a network. Each test makes namespaces of its own, with no route out."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from rayfarm_core.cache import cache_folder
from rayfarm_core.resources import Asset
from rayfarm_worker.addresses import is_loopback
from support.farm import RAYFARM, Command, Farm, clean_environment, wait_for
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene

CLONE_NEWNET = 0x40000000


def ip(command, inside=()):
    subprocess.run([*inside, "ip", *command.split()], check=True)


@pytest.fixture
def own_network():
    """Move this thread, and so all that it starts, into a namespace that has only loopback."""
    if not (shutil.which("ip") and shutil.which("nsenter")):
        pytest.skip("needs `ip` and `nsenter`")
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as before:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            ip("link set lo up")
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def machine(own_network):
    """Makes machines on a bridge, and returns the command prefix that runs on each."""
    ip("link add bridge0 type bridge")
    ip("address add 10.77.0.254/24 dev bridge0")
    ip("link set bridge0 up")
    with ExitStack() as stack:

        def make(number):
            holder = subprocess.Popen(
                ["unshare", "--net", "cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            stack.enter_context(holder)
            holder.stdin.write(b"\n")
            holder.stdout.readline()  # It is in its namespace now.
            inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
            ip(f"link add cable{number} type veth peer name eth0 netns {holder.pid}")
            ip(f"link set cable{number} master bridge0 up")
            ip(f"address add 10.77.0.{number}/24 dev eth0", inside)
            ip("link set eth0 up", inside)
            ip("link set lo up", inside)
            return inside

        yield make


@pytest.mark.slow
def test_alone_it_stays_on_loopback_and_out_of_the_users_home(own_network, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs `strace`")
    home = tmp_path / "home"
    home.mkdir()
    env = {name: None for name in os.environ if name.startswith("RAY_")}
    env |= {"HOME": str(home), "RAYFARM_CACHE_DIR": str(cache_folder())}
    calls = "trace=connect,bind,sendto,sendmmsg"
    strace = ["strace", "-DD", "-f", "-qq", "--seccomp-bpf", "-e", calls, "-e", "signal=none", "-o"]
    with Farm(tmp_path, cpus=0, env=env, prefix=[*strace, tmp_path / "serve.trace"]) as farm:
        worker = farm.add_worker("beside", env=env, prefix=[*strace, tmp_path / "worker.trace"])
        farm.finish(farm.submit(scene(model=farm.upload(TETRAHEDRON))))
        assert worker.stop() == 0
    for trace in ("serve.trace", "worker.trace"):
        text = (tmp_path / trace).read_text(errors="replace")
        addresses = set(
            re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?(.+?)"', text)
        )
        assert addresses
        assert all(map(is_loopback, addresses)), addresses
    assert list(home.iterdir()) == []


HEAD = """
import sys, time
from rayfarm_worker.node import Node, NodeSpec
head = Node(NodeSpec(sys.argv[1], 1, sys.argv[2], first_port=6400), "their-token")
while not head.cluster:
    time.sleep(0.1)
print("up", flush=True)
time.sleep(3600)
"""


@pytest.mark.slow
def test_an_attached_server_finds_a_head_that_was_replaced_at_another_address(machine, tmp_path):
    hosts = tmp_path / "hosts"

    def start_head(name, number):
        address = f"10.77.0.{number}"
        arguments = [*machine(number), sys.executable, "-c", HEAD, name, address]
        head = Command(arguments, clean_environment(), tmp_path / f"{name}.log").launch()
        stack.callback(head.stop)
        wait_for(lambda: "up" in head.log, "the head")
        hosts.write_text(f"127.0.0.1 localhost\n{address} head-svc\n")
        return head

    own_hosts = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /etc/hosts && exec "$@"',
        hosts,
    ]
    env = {
        "RAYFARM_RAY_ADDRESS": "head-svc:6400",
        "RAY_AUTH_TOKEN": "their-token",
        "RAY_gcs_rpc_server_reconnect_timeout_s": "3",
    }
    with ExitStack() as stack:
        first = start_head("first", 2)
        farm = stack.enter_context(Farm(tmp_path, cpus=0, env=env, prefix=own_hosts))
        farm.wait_for_worker("first")
        first.stop()
        wait_for(lambda: "Waiting for the Ray cluster" in farm.log, "the head to be missed")
        job = farm.submit(scene())
        start_head("second", 3)
        farm.finish(job)
        assert farm.get(f"/v1/jobs/{job}/frames/1")["workers"] == ["second"]


@pytest.mark.slow
def test_machines_that_share_only_a_network_survive_a_cut_cable(machine, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as servers_own:
        hidden = f'mount -t tmpfs none {servers_own} && mount -t tmpfs none /dev/shm && exec "$@"'
        apart = ["unshare", "--mount", "sh", "-c", hidden, "sh"]
        with Farm(
            Path(servers_own),
            cpus=0,
            token="secret",
            env={"TMPDIR": servers_own, "RAYFARM_RAY_PORT": "6400"},
            host="10.77.0.1",
            listen="0.0.0.0",
            prefix=machine(1),
        ) as farm:
            for number in (2, 3):
                farm.add_worker(f"w{number}", prefix=[*machine(number), *apart], wait=False)
            model = tmp_path / "part.obj"
            model.write_bytes(TETRAHEDRON)
            document = scene(192, 128, 384, model="uploaded by the command")
            del document["assets"]
            (tmp_path / "scene.json").write_text(json.dumps(document))
            expected = rendered_here(document, {"part.obj": Asset("0" * 64, model)})
            farm.wait_for_worker("w2")
            farm.wait_for_worker("w3")

            jobs = []

            def is_rendering_on_w3():
                if not jobs or farm.job(jobs[-1])["status"] == "succeeded":
                    command = [*RAYFARM, "submit", tmp_path / "scene.json", "--detach", "--json"]
                    jobs.append(json.loads(subprocess.check_output(command, env=client))["id"])
                tiles = farm.get(f"/v1/jobs/{jobs[-1]}/tiles")["items"]
                return any(tile["worker"] == "w3" for tile in tiles)

            client = farm.client_environment
            wait_for(is_rendering_on_w3, "work on w3")
            ip("link set cable3 down")
            farm.finish(jobs[-1])
            farm.wait_for_worker("w3", "offline")
            ip("link set cable3 up")
            assert all(rendered_by(farm, job) == expected for job in jobs)
            farm.wait_for_worker("w3")
