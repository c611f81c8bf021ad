"""The environment of every Ray process. Ray reads it once, so it is set before `import ray`."""

import hashlib
import hmac
import os
import site
from pathlib import Path

from rayfarm_core.cache import cache_folder

# Left alone, Ray posts usage reports, finds its address by routing toward a public DNS server,
# and under `uv run` uploads the working directory.
_FIXED = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}

_DEFAULTS = {
    "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",
    # A lost node is seen in 15 s, not 60.
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": "5",
    # Task events grow the head by 3 KB a task, and nothing here reads them or Ray's metrics.
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_timeline": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_ROTATION_MAX_BYTES": str(16 << 20),
    "RAY_ROTATION_BACKUP_COUNT": "2",
    # A node runs one actor, so a process for each core would only slow the start.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # Tiles travel inside their calls and replies, not by a detour through the object store.
    "RAY_max_direct_call_object_size": str(8 << 20),
    # The API and a workstation's owner come first. At Ray's 15, any busy neighbour starves us.
    "RAY_worker_niceness": "5",
    # The cores are counted by our own threads.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}

_SECRET_PREFIXES = ("AWS_", "PG")
_SECRET_SUFFIXES = ("_TOKEN", "_URL")  # Of RAYFARM_ variables. The stores' URLs hold passwords.


def ray_token(join_token: str) -> str:
    return hmac.new(join_token.encode(), b"ray", hashlib.sha256).hexdigest()


def ray_variables(token_file: Path | None) -> dict[str, str]:
    """Return the variables to add. With no token file, the user's own Ray credentials apply."""
    added = {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()} | _FIXED
    if token_file:
        added |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token_file)}
    return added


def ray_environment(token_file: Path | None) -> dict[str, str]:
    """Return this process's environment, adjusted for a child that imports Ray."""
    overruled = {"RAY_ADDRESS", "RAY_AUTH_TOKEN"} if token_file else set()
    kept = {name: value for name, value in os.environ.items() if name not in overruled}
    return kept | ray_variables(token_file)


def node_environment(home: Path, token_file: Path | None) -> dict[str, str]:
    """Return the environment of a node, which opens users' files: a private home, no secrets."""
    home.mkdir(exist_ok=True)
    # Given this file, no part of Ray asks cloud metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    kept = {
        name: value for name, value in ray_environment(token_file).items() if not _is_secret(name)
    }
    return kept | {
        "HOME": str(home),
        "RAYFARM_CACHE_DIR": str(cache_folder().absolute()),
        # Packages installed with `pip --user` are otherwise looked for under the new home.
        "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE") or site.getuserbase(),
    }


def _is_secret(name: str) -> bool:
    ours = name.startswith("RAYFARM_") and name.endswith(_SECRET_SUFFIXES)
    return ours or name.startswith(_SECRET_PREFIXES)
