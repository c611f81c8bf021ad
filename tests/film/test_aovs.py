"""The AOV table decides what a film stores."""

import numpy as np
import pytest

from rayfarm_core.aovs import AOVS
from rayfarm_core.film import Output, encode_image, read_aovs, write_image
from rayfarm_core.film.channels import pixel_dtype
from rayfarm_core.scene import Render
from support.films import film_of, flat, read_image


def fields_for(**render):
    return pixel_dtype(Render(**render), shadow_catcher=False).names[2:]


def test_a_film_stores_only_the_groups_of_aovs_that_were_asked_for():
    assert fields_for() == fields_for(passes=["sample_count"]) == ()
    assert fields_for(denoise=True) == fields_for(passes=["normal"]) == ("albedo", "normal")
    assert fields_for(passes=["class_id"]) == ("depth", "distance", "object_id", "class_id")


@pytest.mark.parametrize("aov", AOVS.values(), ids=AOVS)
def test_every_aov_reaches_npz_exr_and_a_false_color_picture(tmp_path, aov):
    values = np.ones((3, 4), aov.dtype)
    film = film_of(flat(0), fields={aov.field: values}, passes=(aov.name,))
    assert list(read_aovs(film)) == ["color", aov.name]
    write_image(film, Output("exr"), tmp_path / "a.exr")
    assert set(read_image(tmp_path / "a.exr")[0]) == {*"RGB", *aov.exr_channels}
    assert encode_image(film, Output(aov=aov.name)) != encode_image(film, Output())
