"""Applying keyframes copies each list once, however many of its objects they move."""

import pytest

from rayfarm_core.scene import Group, Scene, parse
from rayfarm_core.scene.root import at_frame

COUNT = 300


def test_the_scene_and_a_group_are_copied_once_for_all_their_moved_objects(monkeypatch):
    balls = [{"type": "sphere", "name": f"ball {n}"} for n in range(COUNT)]
    moves = {f"objects[ball {n}].transform.translate": [n, 0, 0] for n in range(COUNT)}
    animation = {"frames": 1, "keyframes": [{"frame": 1, "set": moves}]}
    scene = parse({"objects": [{"type": "group", "objects": balls}], "animation": animation})
    copies = []
    for model in Scene, Group:

        def counted(self, copy=model.model_copy, **options):
            copies.append(type(self))
            return copy(self, **options)

        monkeypatch.setattr(model, "model_copy", counted)
    (group,) = at_frame(scene, 1).objects
    assert copies == [Group, Scene]
    assert [ball.transform.translate[0] for ball in group.objects] == list(range(COUNT))


@pytest.mark.parametrize("order", [1, -1])
def test_an_object_and_its_parts_are_keyed_together_in_any_order(order):
    paths = ["radius", "transform.scale", "material.color"][::order]
    ball = {"type": "sphere", "material": {"type": "diffuse"}}
    keyframe = {"frame": 1, "set": {f"objects[0].{path}": 0.25 for path in paths}}
    scene = parse({"objects": [ball], "animation": {"frames": 1, "keyframes": [keyframe]}})
    (ball,) = at_frame(scene, 1).objects
    assert (ball.radius, *ball.transform.scale, *ball.material.color) == (0.25,) * 7
