import pytest

from support.pictures import card, sun

BULB = [{"type": "point", "position": [0.5, 0.5, 5]}]
SHELL = {"type": "sphere", "center": [0.5, 0.5, 5], "radius": 0.1}


@pytest.mark.parametrize(
    ("objects", "fields", "cause"),
    [
        ([card()], {"lights": sun(0, 0, 1)}, "where the lights stand and point"),
        ([card()], {"lights": [BULB[0] | {"intensity": 0}]}, "nothing gives any light"),
        ([card()], {"lights": [BULB[0] | {"intensity": 1e-6}]}, "too dim"),
        ([card()], {"lights": BULB, "integrator": {"max_bounces": 0}}, "`max_bounces` is 0"),
        ([card(), SHELL], {"lights": BULB}, "the lights are inside objects[1]"),
        ([{"type": "sphere", "radius": 50}], {"environment": {"color": 1}}, "camera is inside"),
        ([card(emission=1, transform={"scale": [1, 1, -1]})], {}, "from their front only"),
        ([card()], {"lights": BULB}, None),
        ([card()], {"lights": [BULB[0] | {"intensity": 1e-6}], "exposure": "auto"}, None),
    ],
)
def test_a_black_frame_is_warned_of_with_its_likely_cause(render_objects, objects, fields, cause):
    warnings = render_objects(*objects, **fields).warnings
    assert [cause in each and "came out black" in each for each in warnings] == [True] * bool(cause)


def test_a_frame_that_is_known_to_be_black_gets_one_warning(render_objects):
    assert ["no light" in warning for warning in render_objects(card()).warnings] == [True]
