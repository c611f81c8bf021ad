"""Reads users' models and images, each in a disposable child. docs/models.md has the formats."""

from rayfarm_core.importers.finding import Found, find_files
from rayfarm_core.importers.formats import is_model
from rayfarm_core.importers.loading import load_image, load_model
from rayfarm_core.importers.model import Camera, Model, Part, Surface

__all__ = [
    "Camera",
    "Found",
    "Model",
    "Part",
    "Surface",
    "find_files",
    "is_model",
    "load_image",
    "load_model",
]
