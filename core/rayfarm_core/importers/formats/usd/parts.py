"""Places a shape, at the stage's start and for later times."""

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.stage.placement import Placement, Placer, varies
from rayfarm_core.importers.animation.stage.rig import DeformedMesh, StagePart
from rayfarm_core.importers.bad_values import bad_rows
from rayfarm_core.importers.names import node_names
from rayfarm_core.importers.parts import ModelPart
from rayfarm_core.resources import Mesh


def stage_part(
    mesh: Mesh | None,
    material: str,
    placement: Placement,
    names: tuple[str, ...],
    placer: Placer,
    *,
    authored: bool = True,
    deformed: DeformedMesh | None = None,
) -> StagePart:
    matrices = placer.matrices(placement)
    if (bad := bad_rows(matrices)) is not None:
        raise AssetError(f"has a transform that is not finite, in instance {bad.argmax()}")
    to_model = transforms.invertible_only(matrices)
    part = ModelPart(mesh, to_model, material, node_names(names), authored=authored)
    return StagePart(part, placement if varies(placement) else None, deformed)
