"""Carries painted images from the user's Blender to the exporter's. A saved copy lacks them."""

from pathlib import Path

import bpy
import numpy as np


def save_unsaved_images(folder: Path) -> tuple[dict[str, str], list[str]]:
    """Write each changed image's pixels. Return their files by the image's name, and the losses."""
    files: dict[str, str] = {}
    losses = []
    for image in bpy.data.images:
        if not (image.is_dirty and image.users and image.type in ("IMAGE", "UV_TEST")):
            continue
        if image.source not in ("FILE", "GENERATED"):
            losses.append(f'image "{image.name_full}": unsaved changes are left out; save it')
            continue
        pixels = np.empty((image.size[1], image.size[0], image.channels), np.float32)
        image.pixels.foreach_get(pixels.reshape(-1))
        files[image.name_full] = str(folder / f"image-{len(files)}.npy")
        np.save(files[image.name_full], pixels)
    return files, losses


def restore_unsaved_images(files: dict[str, str]) -> None:
    """Give images the pixels that were written for them, and pack them."""
    for image in bpy.data.images:
        if file := files.get(image.name_full):
            pixels = np.load(file)
            image.scale(pixels.shape[1], pixels.shape[0])
            image.pixels.foreach_set(pixels.reshape(-1))
            image.pack()
