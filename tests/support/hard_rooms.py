"""Small scenes whose light a plain path tracer finds badly."""

from support.kernel_scenes import quad

GRAY = {"type": "diffuse", "color": 0.6}


def box(low, high, material=GRAY):
    return {"type": "box", "min": low, "max": high, "material": material}


def _indoors(objects, lights, size, samples, integrator):
    render = {"width": size, "height": size, "samples": samples, "filter": "box"}
    return {
        "camera": {"position": [0, 1, 1.9], "look_at": [0, 1, 0], "fov": 70},
        "objects": objects,
        "lights": lights,
        "render": render | {"integrator": {"type": "path", "max_bounces": 6, **integrator}},
    }


def door_ajar(size=24, samples=256, **integrator):
    """A room whose only light comes through a slit, from the lit room next door."""
    lamp = quad([2, 1.99, 1], [0.5, 0, 0], [0, 0, 0.5], emission=200)
    walls = [box([1, 0, -1], [1.02, 2, 0]), box([1, 0, 0.06], [1.02, 2, 2])]
    return _indoors([box([-1, 0, -1], [3, 2, 2]), *walls, lamp], [], size, samples, integrator)


def row_of_rooms(size=24, samples=256, **integrator):
    """A room with a dim lamp. Brighter ones are just behind its walls."""
    lamps = [{"type": "point", "position": [0, 1.5, 1], "intensity": 1}]
    for x, y, z in (-1.2, 1, 0), (1.2, 1, 0), (0, 1, -1.2), (0, 2.2, 0), (0, -0.2, 0):
        lamps.append({"type": "point", "position": [x, y, z], "intensity": 1})
    lamps += [
        each | {"position": [2 * n for n in each["position"]], "intensity": 30}
        for each in lamps[1:4]
    ]
    return _indoors([box([-1, 0, -1], [1, 2, 2])], lamps, size, samples, integrator)
