"""Reads users' models and images, in a subprocess. docs/models.md describes the formats."""

from rayfarm_core.importers.dependencies import Dependencies, find_files
from rayfarm_core.importers.file_types import is_model
from rayfarm_core.importers.loading import (
    load_grid,
    load_image,
    load_instances,
    load_light_profile,
    load_model,
)
from rayfarm_core.importers.model import ImportedMaterial, ImportedModel
from rayfarm_core.importers.parts import ImportedCamera, ModelPart

__all__ = [
    "Dependencies",
    "ImportedCamera",
    "ImportedMaterial",
    "ImportedModel",
    "ModelPart",
    "find_files",
    "is_model",
    "load_grid",
    "load_image",
    "load_instances",
    "load_light_profile",
    "load_model",
]
