"""Texture expressions and mixed materials in the scene format."""

import warnings

import pytest

from rayfarm_core import scene as fmt
from rayfarm_core.errors import SceneError
from rayfarm_core.scene.root import at_frame

GREY = {"type": "diffuse"}


def colored(texture):
    return {"materials": {"m": {"type": "diffuse", "color": texture}}}


def mix(a=GREY, b=GREY, **more):
    return {"type": "mix", "a": a, "b": b, **more}


def nested(count, wrap, innermost):
    for _ in range(count):
        innermost = wrap(innermost)
    return innermost


WORN = mix(
    "paint",
    {"type": "metal", "bump": {"type": "noise", "a": {"file": "dents.png"}}},
    factor={"type": "checker", "coordinates": "object", "transform": {"rotate": [0, 45, 0]}},
)
PAINT = {"type": "diffuse", "color": {"type": "ramp", "factor": {"file": "b.<UDIM>.png"}}}
SCENE = {"materials": {"paint": PAINT}, "objects": [{"type": "box", "material": WORN}]}


def test_a_dumped_scene_parses_to_an_equal_one():
    scene = fmt.parse(SCENE)
    with warnings.catch_warnings(action="error"):
        assert fmt.parse(fmt.dump(scene)) == scene


def test_nested_files_are_listed_with_their_paths():
    assert fmt.named_files(fmt.parse(SCENE)) == {
        "b.<UDIM>.png": "materials.paint.color.factor.file",
        "dents.png": "objects[0].material.b.bump.a.file",
    }


def test_the_classes_build_what_json_does():
    checker = fmt.CheckerTexture(a=fmt.Texture(file="a.png"), b="#FFFFFF")
    built = fmt.Mix(a=fmt.Diffuse(color=checker), b="m")
    given = mix({"type": "diffuse", "color": {"type": "checker", "a": {"file": "a.png"}}}, "m")
    assert fmt.parse({"materials": {"m": GREY, "n": given}}).materials["n"] == built


def test_keyframes_reach_into_expressions():
    def values(t):
        return {
            "objects[0].material.factor.transform.translate": [t, 0, 0],
            "objects[0].material.b.bump.transform.translate": [0, 0, t],
            "objects[0].material.b.bump.scale": 1 + t,
            "materials.paint.color.stops[0].position": t,
        }

    keyframes = [{"frame": 1, "set": values(0)}, {"frame": 3, "set": values(1)}]
    scene = at_frame(fmt.parse(SCENE | {"animation": {"frames": 3, "keyframes": keyframes}}), 2)
    material = scene.objects[0].material
    assert material.factor.transform == fmt.Transform(rotate=(0, 45, 0), translate=(0.5, 0, 0))
    assert (material.b.bump.scale, material.b.bump.transform.translate) == (1.5, (0, 0, 0.5))
    assert scene.materials["paint"].color.stops[0].position == 0.5


DOUBLING = {f"m{i}": mix(f"m{i + 1}", f"m{i + 1}") for i in range(60)} | {"m60": GREY}


@pytest.mark.parametrize(
    ("document", "path", "message"),
    [
        (colored({"type": "chequer"}), "materials.m.color.type", "did you mean 'checker'"),
        (
            colored({"type": "mix", "a": {"type": "noise", "size": 1}}),
            "materials.m.color.a.size",
            "unknown key",
        ),
        (colored({"type": "mix", "factor": 2}), "materials.m.color.factor", "1"),
        (colored({"type": "ramp", "stops": []}), "materials.m.color.stops", "1"),
        (colored({"type": "ramp", "factor": 0, "axis": "x"}), "materials.m.color.axis", "`factor`"),
        (
            colored({"type": "noise", "transform": {"translate": [1, 2]}}),
            "materials.m.color.transform.translate",
            "3 numbers",
        ),
        (
            colored(nested(5000, lambda a: {"type": "mix", "a": a}, 0)),
            "materials.m.color",
            "limit of 16",
        ),
        (
            colored(nested(7, lambda a: {"type": "mix", "a": a, "b": a}, 0)),
            "materials.m.color",
            "limit of 64",
        ),
        (
            {"materials": {"m": {"type": "principled", "normal": {"type": "noise"}}}},
            "materials.m.normal.type",
            "image",
        ),
        ({"materials": {"m": {"type": "unlit", "bump": 1}}}, "materials.m.bump", "unknown key"),
        ({"materials": {"m": {"type": "mix", "a": GREY}}}, "materials.m.b", "required"),
        ({"materials": {"m": mix(b=mix(a="n"))}}, "materials.m.b.a", "unknown material 'n'"),
        (
            {"objects": [{"type": "box", "material": mix(b="n")}]},
            "objects[0].material.b",
            "unknown",
        ),
        ({"materials": {"m": mix(b="n"), "n": mix(a="m")}}, "materials.m.b", "'n' -> 'm' -> 'n'"),
        (colored({"type": "noise", "uv_set": 1}), "materials.m.color.uv_set", "position"),
        (
            {
                "materials": {"m": mix()},
                "animation": {
                    "frames": 1,
                    "keyframes": [{"frame": 1, "set": {"materials.m.a": "#FFFFFF"}}],
                },
            },
            'animation.keyframes[0].set["materials.m.a"]',
            "is a material",
        ),
        ({"materials": DOUBLING}, "materials.m0", "limit of 16"),
        ({"materials": {"m": nested(5000, mix, GREY)}}, "materials.m", "limit of 16"),
    ],
)
def test_a_fault_is_refused_at_its_path(document, path, message):
    with pytest.raises(SceneError) as caught:
        fmt.parse(document)
    assert caught.value.problems[0].path == path
    assert message in caught.value.problems[0].message
