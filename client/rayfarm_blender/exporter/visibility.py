"""Which rays meet an object: its own switches, its instancer's and the view layer's."""

from typing import Any

from .context import Export
from .options import Json

_BOUNCES = "diffuse", "glossy", "transmission"


def visibility_fields(export: Export, obj: Any, instancer: Any) -> Json:
    """Return a scene object's fields, given an evaluated object and its instancer, or itself."""

    def sees(ray: str) -> bool:
        return getattr(obj, f"visible_{ray}") and getattr(instancer, f"visible_{ray}")

    layer, placed = export.view_layer, instancer.original
    is_holdout = instancer.is_holdout or placed.holdout_get(view_layer=layer)
    is_indirect_only = placed.indirect_only_get(view_layer=layer) and not is_holdout
    bounces = [sees(ray) for ray in _BOUNCES]
    visible = {
        "camera": sees("camera") and not is_indirect_only,
        "shadow": sees("shadow"),
        "indirect": sum(bounces) >= 2,
    }
    if len(set(bounces)) > 1:
        outcome = "all" if visible["indirect"] else "none"
        message = f"diffuse, glossy and transmission rays share one switch, so {outcome} see it"
        export.warn(obj.original, message)
    warn_of_linking(export, obj)
    fields: Json = {} if all(visible.values()) else {"visible": visible}
    if is_holdout:
        fields["holdout"] = True
    elif obj.is_shadow_catcher or instancer.is_shadow_catcher:
        fields["shadow_catcher"] = True
    return fields


def warn_of_linking(export: Export, obj: Any) -> None:
    linking = obj.light_linking
    if linking.receiver_collection or linking.blocker_collection:
        export.warn(obj.original, "light and shadow linking are ignored")
