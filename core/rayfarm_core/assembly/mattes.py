"""The names by which Cryptomatte knows each instance, and their ids."""

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.aovs import CRYPTOMATTE_LAYERS
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.cryptomatte import matte_id
from rayfarm_core.scene import Model


class MatteNames:
    def __init__(self, evaluated: EvaluatedScene) -> None:
        self._sources = evaluated.objects
        self._is_wanted = "cryptomatte" in evaluated.scene.render.passes
        self._names: dict[str, set[str]] = {layer: set() for layer in CRYPTOMATTE_LAYERS}

    def ids_of(self, instances: ObjectInstances) -> NDArray[np.float32] | None:
        """Return each instance's id in each layer. What has no alpha has no matte."""
        if not self._is_wanted or instances.shader.shadow_catcher or instances.shader.holdout:
            return None
        indices, inverse = np.unique(instances.object_indices, return_inverse=True)
        rows = []
        for index in indices.tolist():
            source = self._sources[index]
            node = instances.node.full_name(source.name)
            names = node, _material_name(source, instances), source.name
            for known, name in zip(self._names.values(), names, strict=True):
                known.add(name)
            rows.append([matte_id(name) for name in names])
        return np.array(rows, np.uint32).view(np.float32)[inverse]

    def by_layer(self) -> dict[str, list[str]]:
        """List the names that `ids_of` has met."""
        return {layer: sorted(names) for layer, names in self._names.items() if self._is_wanted}


def _material_name(source: FlatObject, instances: ObjectInstances) -> str:
    material = source.inherited.material
    if isinstance(item := source.item, Model) and instances.model:
        part = instances.model.posed.parts[instances.part]
        name = part.variants.get(item.variant or "", part.material)
        given = item.materials.get(name)
        if isinstance(given, str):
            return given
        if given is not None or material is None:
            return name
    if material is None:
        return "default"
    return material if isinstance(material, str) else f"{source.name}.material"
