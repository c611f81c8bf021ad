"""Materials made from the registry of BSDFs, so that a new type or field is tested unasked."""

import itertools
import random
from typing import get_args

from rayfarm_core.kernel.bsdfs import BSDF_TYPES
from rayfarm_core.scene.materials import Material

MODELS = {model.model_fields["type"].default: model for model in get_args(Material)}


def _changed(default, numbers):
    """Fractions are kept from 0 and 1, so that every lobe is there and is wide."""
    if isinstance(default, tuple):
        return [_changed(each, numbers) for each in default]
    return round(default * numbers.uniform(1, 1.2) if default > 1 else numbers.uniform(0.5, 0.8), 3)


def _materials(kind, bsdf):
    """Change every number that the BSDF reads, under each combination of its switches."""
    fields = MODELS[kind].model_fields
    defaults = {name: fields[name].default for name in bsdf.parameters.names}
    switches = [name for name, default in defaults.items() if isinstance(default, bool)]
    # A subsurface walk is no lobe of the BSDF, and has tests of its own.
    skipped = *switches, *bsdf.directions, "subsurface", "subsurface_radius"
    others = [name for name in defaults if name not in skipped]
    for states in itertools.product([False, True], repeat=len(switches)):
        numbers = random.Random(f"{kind} {states}")
        changed = {name: _changed(defaults[name], numbers) for name in others}
        yield {"type": kind, **dict(zip(switches, states, strict=True)), **changed}


DERIVED_MATERIALS = [each for kind, bsdf in BSDF_TYPES.items() for each in _materials(kind, bsdf)]
