"""Small scenes with media and subsurface scattering."""

import numpy as np

from support.kernel_scenes import ball, from_above, settings, smooth_ball

INVISIBLE = {"type": "invisible"}


def volume(low, high, material=INVISIBLE, **medium):
    return {"type": "box", "min": low, "max": high, "material": material, "interior": medium}


def slab(thickness=1, top=0, half=50, **medium):
    return volume([-half, top - thickness, -half], [half, top, half], **medium)


def seen_from_above(objects, samples=16, sky=1, size=4, bounces=1000, **more):
    """Narrow, parallel rays run down through the origin."""
    return {
        "camera": from_above(distance=2),
        "objects": objects,
        "environment": {"color": sky},
        "render": settings(size, samples, integrator={"max_bounces": bounces}),
        **more,
    }


def wax(color=1, radius=0.1, **more):
    fields = {"base_color": color, "subsurface": 1, "subsurface_radius": radius, "specular": 0}
    return {"type": "principled", **fields, **more}


def puff(size=12):
    """A lumpy cloud with empty corners, indexed [z, y, x]. It is the same on every CPU."""
    z, y, x = np.meshgrid(*[(np.arange(size) + 0.5) / size * 2 - 1] * 3, indexing="ij")
    lumps = np.random.default_rng(0).integers(1, 9, x.shape) / 4
    return (np.maximum(0.8 - x * x - y * y - z * z + 0.3 * x, 0) * lumps).astype(np.float32)


def with_media(scene):
    """Add fog, a grid, a filled glass and wax to a room. The grid's file is `puff.npy`."""
    smoke = {"scattering": [6, 8, 10], "absorption": 1, "emission": [1, 0.3, 0], "anisotropy": -0.3}
    milk = {"scattering": [3, 5, 9], "absorption": [0, 0.2, 1]}
    place = {"scale": 0.25, "translate": [0.7, 0.9, 0.4]}
    scene["objects"] += [
        volume([-0.9, 0, 0.1], [0, 0.9, 1], density={"file": "puff.npy"}, **smoke),
        ball([0.2, 1, 0.5], 0.25, material={"type": "glass"}, interior=milk),
        smooth_ball(
            4, material=wax([0.9, 0.6, 0.3], [0.1, 0.05, 0.02], specular=1), transform=place
        ),
    ]
    scene["lights"].append({"type": "area", "position": [0, 1.8, 1], "size": 0.4, "radiance": 5})
    return scene | {"atmosphere": {"scattering": 0.2, "absorption": 0.05, "anisotropy": 0.5}}
