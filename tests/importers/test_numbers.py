"""The fast reading of plain decimals, against Python's own."""

import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text

PLAIN = [b"%.*f" % (n % 9 + 1, x) for n, x in enumerate(np.random.default_rng(0).normal(0, 9, 999))]


@pytest.mark.parametrize(
    "last",
    [
        "-0.000", "+1.5", ".5", "-.0", "5.", "7", "1.5E3", "1.5e-3", "0.9007199254740993",
        "-99999999999999999999.5", "0.00000000000000000000001", "1.5 22 3.25",
    ],
)  # fmt: skip
def test_decimals_have_the_bits_that_python_gives_them(last):
    tokens = [*PLAIN, *last.encode().split()]
    values = text.numbers(b" ".join(tokens) + b"\n")
    assert values.tobytes() == np.array(list(map(float, tokens))).tobytes()


@pytest.mark.parametrize("last", [b".-5", b"1.2.3 4", b"4 1.2.3", b"-. 5.0", b"1.5x"])
def test_a_malformed_number_among_decimals_is_refused(last):
    with pytest.raises(AssetError, match="is not a number"):
        text.numbers(b" ".join([*PLAIN, last, b""]))
