"""No change alters a pixel by accident. `support.pinned_pixels` says how to do so on purpose."""

import json

import pytest

from support import pinned_pixels, same_bits

PINNED = json.loads(pinned_pixels.DIGESTS.read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    same_bits.write_files(path := tmp_path_factory.mktemp("files"))
    return path


@pytest.mark.parametrize("name", pinned_pixels.CASES)
def test_the_pixels_are_the_pinned_ones(name, folder):
    assert pinned_pixels.digest(name, folder) == PINNED[name]
