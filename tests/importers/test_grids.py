"""Grids of densities, as .npy and .vol files."""

import io
import struct
import tracemalloc

import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.grids import read_grid

VALUES = np.arange(24).reshape(2, 3, 4)


def npy(array, save=np.save):
    save(stream := io.BytesIO(), array)
    return stream.getvalue()


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return npy(header, np.lib.format.write_array_header_1_0)


def vol(data=b"", size=(4, 3, 2), encoding=1, channels=1, version=3):
    return b"VOL" + struct.pack("<B5i6f", version, encoding, *size, channels, *[0] * 6) + data


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "grid").write_bytes(content)
        return read_grid(tmp_path / "grid")

    return read


GOOD = {
    **{kind: npy(VALUES.astype(kind)) for kind in ("u1", "i8", "f2", ">f4", "f8")},
    "Fortran order": npy(np.asfortranarray(VALUES)),
    "one channel": npy(np.asfortranarray(VALUES[..., None])),
    "version 3": npy(VALUES, lambda *both: np.lib.format.write_array(*both, version=(3, 0))),
    "vol": vol(VALUES.astype("<f4").tobytes()),
    "vol of halves": vol(VALUES.astype("<f2").tobytes(), encoding=2),
}


@pytest.mark.parametrize("kind", GOOD)
def test_every_encoding_gives_the_same_densities(read, kind):
    np.testing.assert_array_equal(read(GOOD[kind]), VALUES.astype(np.float32), strict=True)


def test_a_vols_bytes_are_fractions(read):
    np.testing.assert_allclose(read(vol(bytes(range(24)), encoding=3)), VALUES / 255, rtol=1e-6)


BAD = {
    "is empty": b"",
    "is neither": b"0 1 2",
    "is OpenVDB": b" BDV\0\0\0\0",
    "numpy.save": npy(VALUES, np.savez),
    "three axes": npy(VALUES[0]),
    "has 3 channels": npy(np.ones((2, 2, 2, 3))),
    "has 6 channels": vol(channels=6),
    "real numbers, not object": npy(VALUES.astype(object)),
    "real numbers, not complex": npy(VALUES * 1j),
    "has no voxels": vol(size=(-4, -3, 2)),
    "version 2": vol(version=2),
    "is cut short": npy(VALUES)[:-1],
    "is longer": vol(bytes(97)),
    r"holds -1 at \[0, 0, 0\]": npy(VALUES - 1),
    r"holds nan at \[1, 2, 3\]": npy(np.where(VALUES == 23, np.nan, 1)),
    r"holds 1e\+300": npy(np.full((1, 1, 1), 1e300)),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_grid_gives_the_cause(read, cause):
    with pytest.raises(AssetError, match=cause):
        read(BAD[cause])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy_header((1024,) * 3), "past the limit"),
        (npy_header((1, 1, 20_000)), "past the limit"),
        (vol(size=(2**31 - 1,) * 3), "past the limit"),
        (vol(size=(800,) * 3), "is cut short"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "damaged .npy header"),
    ],
    ids=range(5),
)
def test_a_declared_size_is_refused_before_memory_is_taken(read, content, cause):
    tracemalloc.start()
    try:
        with pytest.raises(AssetError, match=cause):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["f8", "vol"])
def test_damage_to_a_header_gives_densities_or_an_asset_error(read, kind):
    good, rng, refused = GOOD[kind], np.random.default_rng(0), 0
    for at in range(min(len(good), 128)):
        for damaged in good[:at], good[:at] + rng.bytes(1) + good[at + 1 :]:
            try:
                assert read(damaged).min() >= 0
            except AssetError:
                refused += 1
    assert refused > 128
