"""The example scenes. The command line imports this too, so it stays light."""

from importlib.util import find_spec
from pathlib import Path


def examples_folder() -> Path:
    checkout = Path(__file__).parents[2]
    if (
        checkout / "service" / "rayfarm_service"
    ).is_dir():  # An editable install's copy goes stale.
        return checkout / "scenes"
    spec = find_spec("rayfarm_scenes")
    if not spec or not spec.submodule_search_locations:
        raise FileNotFoundError("the example scenes are missing: install rayfarm again")
    return Path(next(iter(spec.submodule_search_locations)))


def example_files() -> dict[str, Path]:
    """Each scene's file, by its id."""
    return {path.stem: path for path in sorted(examples_folder().glob("*.json"))}
