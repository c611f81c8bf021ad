"""Small scenes for the kernel's tests, and a measure of how far two renders differ."""

import numpy as np

WHITE = {"type": "diffuse", "color": 1}
BLACK = {"type": "diffuse", "color": 0}
LAMPS = {
    "quad": {"type": "quad", "corner": [-0.5, 1.9, -0.4], "u": [0.9, 0, 0], "v": [0, 0, 0.8]},
    "sphere": {"type": "sphere", "center": [0.6, 1.5, 0.5], "radius": 0.25},
}
LIGHTS = {
    "point": {"type": "point", "position": [-0.4, 1.4, 0.6], "intensity": [0.8, 0.6, 0.4]},
    "spot": {"type": "spot", "position": [0.2, 1.7, 0.3], "intensity": 3, "inner_angle": 20},
    "sun": {"type": "directional", "direction": [-0.4, -1, -0.7], "angular_diameter": 10},
}
EVERY_LIGHT = (*LAMPS, *LIGHTS, "sky")
ROUGH_MATERIALS = [  # Their lobes are wide, so that every method converges quickly.
    {"type": "ward", "diffuse": [0.2, 0.4, 0.3], "specular": 0.3, "slope_deviation": 0.3},
    {"type": "phong", "diffuse": [0.4, 0.2, 0.2], "specular": 0.4, "exponent": 10},
    {"type": "metal", "roughness": 0.6},
    {"type": "glass", "roughness": 1, "ior": 2, "absorption": [0.2, 1, 2]},
    {"type": "principled", "clearcoat": 1, "clearcoat_roughness": 0.6, "sheen_color": 0.4},
    {"type": "principled", "transmission": 0.7, "roughness": 0.7, "metallic": 0.2},
]


def quad(corner, u, v, **more):
    return {"type": "quad", "corner": corner, "u": u, "v": v, **more}


def floor(half=10, height=0, **more):
    return quad([-half, height, half], [2 * half, 0, 0], [0, 0, -2 * half], **more)


def ball(center=(0, 0, 0), radius=1, **more):
    return {"type": "sphere", "center": list(center), "radius": radius, **more}


def mesh(vertices, faces, normals=None, **more):
    tables = {"vertices": vertices, "faces": faces, "normals": normals}
    listed = {name: np.asarray(rows).tolist() for name, rows in tables.items() if rows is not None}
    return {"type": "mesh", **listed, **more}


def globe(rings):
    """The vertices and faces of a closed unit sphere, with twice as many meridians as rings."""
    around = 2 * rings
    down, turn = np.meshgrid(
        np.arange(1, rings) * np.pi / rings, np.arange(around) * np.pi / rings, indexing="ij"
    )
    points = np.stack([np.sin(down) * np.sin(turn), np.cos(down), np.sin(down) * np.cos(turn)], -1)
    points = points.round(12)  # The last bit of NumPy's sine depends on the CPU.
    vertices = np.r_[points.reshape(-1, 3), [(0, 1, 0), (0, -1, 0)]]
    grid = np.arange(len(vertices) - 2).reshape(-1, around)
    grid = np.r_[np.full((1, around), grid.size), grid, np.full((1, around), grid.size + 1)]
    a, b = grid[:-1], grid[1:]
    d, c = np.roll(a, -1, 1), np.roll(b, -1, 1)
    faces = np.stack([a, b, c], -1)[:-1], np.stack([a, c, d], -1)[1:]
    return vertices, np.concatenate(faces).reshape(-1, 3)


def smooth_ball(rings, **more):
    vertices, faces = globe(rings)
    return mesh(vertices, faces, vertices, **more)


def settings(size, samples, **more):
    return {"width": size, "height": size, "samples": samples, "filter": "box", **more}


def from_above(height=1e-3, distance=0.5):
    """Orthographic, with +X to the right and +Z down the image."""
    view = {"position": [0, distance, 0], "look_at": [0, 0, 0], "up": [0, 0, -1]}
    return {"type": "orthographic", "height": height, **view}


def room(lights=EVERY_LIGHT, materials=ROUGH_MATERIALS, samples=256, **integrator):
    """A corner with a ball of each material. One wall reflects all red and no blue."""
    objects = [
        floor(1.2, material={"type": "diffuse", "color": 0.6}),
        quad([-1.2, 0, -1.2], [2.4, 0, 0], [0, 2, 0], material=WHITE | {"color": [1, 0.5, 0]}),
        quad([-1.2, 0, -1.2], [0, 0, 2.4], [0, 2, 0], material=WHITE | {"color": [0.3, 0.6, 0.7]}),
    ]
    objects += [
        ball([index % 3 * 0.7 - 0.7, 0.32, index // 3 * 0.7 - 0.6], 0.3, material=material)
        for index, material in enumerate(materials)
    ]
    objects += [
        LAMPS[name] | {"emission": 3, "material": BLACK} for name in lights if name in LAMPS
    ]
    return {
        "camera": {"position": [1.2, 1.6, 2.6], "look_at": [-0.1, 0.2, -0.3], "fov": 32},
        "objects": objects,
        "lights": [LIGHTS[name] for name in lights if name in LIGHTS],
        "environment": {"color": [0.2, 0.3, 0.4] if "sky" in lights else 0},
        "render": settings(24, samples, integrator={"max_bounces": 5} | integrator),
    }


def assert_alike(image, expected, *, mean, block, size=6):
    """Each channel's mean, and every block of pixels, within these shares of the expected."""
    assert expected.mean() > 0
    np.testing.assert_allclose(image.mean(axis=(0, 1)), expected.mean(axis=(0, 1)), rtol=mean)
    ours, theirs = (
        each.reshape(-1, size, each.shape[1] // size, size, 3).mean(axis=(1, 3))
        for each in (image, expected)
    )
    worst = (abs(ours - theirs) / (theirs + 0.1 * expected.mean())).max()
    assert worst < block, f"a block is off by {worst:.1%}"
