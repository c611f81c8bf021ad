"""A same-bits scene with every type of texture, a UDIM set, bumps and nested mixes."""

from support.kernel_scenes import floor, room, smooth_ball

TILES = {"file": "tile.<UDIM>.png", "transform": {"scale": [2, 1]}}
NOISE = {"type": "noise", "scale": 9, "lacunarity": 2.3, "transform": {"rotate": [10, 20, 30]}}
CHECKER = {"type": "checker", "a": TILES, "b": [0.9, 0.5, 0.1], "transform": {"rotate": 20}}
STOPS = [{"position": 0.3, "color": "#102080"}, {"position": 0.7, "color": "#F0E0A0"}]
RAMP = {"type": "ramp", "factor": NOISE, "stops": STOPS, "interpolation": "smooth"}
GAUZE = {"type": "principled", "base_color": RAMP, "opacity": {"type": "ramp", "axis": "v"}}
BLEND = {"type": "mix", "a": {"type": "glass"}, "b": GAUZE, "factor": NOISE}
MATERIALS = [
    {"type": "diffuse", "color": {"type": "multiply", "a": CHECKER, "b": RAMP}},
    {"type": "metal", "roughness": 0.3, "bump": NOISE},
    {"type": "principled", "normal": TILES, "bump": TILES, "roughness": NOISE},
    {"type": "mix", "a": BLEND, "b": {"type": "unlit", "color": CHECKER}, "factor": 0.3},
    {"type": "mix", "a": {"type": "mirror"}, "b": {"type": "diffuse"}, "bump": CHECKER},
]


def write_tiles(folder):
    for number in 1001, 1002:
        (folder / f"tile.{number}.png").write_bytes((folder / "noise.png").read_bytes())


def textured_room():
    scene = room(materials=MATERIALS, samples=12)
    glow = {"type": "mix", "a": CHECKER, "b": 3, "factor": NOISE}
    scene["objects"] += [
        floor(0.4, height=0.9, material=BLEND),
        smooth_ball(4, emission=glow, transform={"scale": 0.2, "translate": [0.7, 0.3, 0.3]}),
    ]
    scene["render"] |= {"width": 29, "height": 19, "passes": ["normal", "albedo"]}
    return scene
