"""One frame of a scene, with its models opened and everything placed."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rayfarm_core.assembly.assemble_frame import assemble as assemble


def __getattr__(name: str) -> Any:
    # On first use, so that the server can import `report` without the importers.
    if name != "assemble":
        raise AttributeError(name)
    from rayfarm_core.assembly.assemble_frame import assemble

    return assemble
