"""Parts of scenes whose pictures are known. `FACING` sees exactly the unit square of `card`."""

import tempfile
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from support.model_files import image_bytes

FACING = {"type": "orthographic", "position": [0.5, 0.5, 9], "look_at": [0.5, 0.5, 0], "height": 1}
WHITE_SKY = {"color": 1}
RED, GREEN, BLUE, WHITE = [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]
QUARTERS = np.array([[RED, GREEN], [BLUE, WHITE]])
QUARTERS_PNG = image_bytes(QUARTERS * 255)
BLACK_PAINT = {"type": "diffuse", "color": 0}


def card(material=None, z=0, **fields):
    shape = {"type": "quad", "corner": [0, 0, z], "u": [1, 0, 0], "v": [0, 1, 0]}
    return shape | {"material": material, **fields}


def floor(material=None, reach=2, **fields):
    edges = {"corner": [-reach, 0, reach], "u": [2 * reach, 0, 0], "v": [0, 0, -2 * reach]}
    return {"type": "quad", **edges, "material": material, **fields}


def model(file="model.glb", **fields):
    return {"type": "model", "file": file, **fields}


def unlit(color=1, **fields):
    return {"type": "unlit", "color": color, **fields}


def matte(base_color=1, **fields):
    """A principled material that is Lambertian."""
    return {"type": "principled", "base_color": base_color, "specular": 0, **fields}


def sun(*direction):
    """It makes a white surface that faces it white."""
    return [{"type": "directional", "direction": direction, "irradiance": np.pi}]


def deep_image_bytes(texels, name):
    """An image file with the depth of the array."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        assert oiio.ImageBuf(np.ascontiguousarray(texels)).write(str(path))
        return path.read_bytes()


def from_srgb(encoded):
    encoded = np.asarray(encoded, float)
    return np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)
