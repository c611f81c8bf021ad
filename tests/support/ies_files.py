"""Photometric files for tests."""

import numpy as np


def ies_text(vertical, horizontal, candela, kind=1, tilt="NONE"):
    """`candela` has a row for each horizontal angle."""
    rows = [vertical, horizontal, *np.reshape(candela, (len(horizontal), len(vertical)))]
    return "\n".join(
        [
            "IESNA:LM-63-2002",
            "[MANUFAC] Lumière",
            f"TILT={tilt}",
            f"1 -1 1.5 {len(vertical)} {len(horizontal)} {kind} 2 0 0 0",
            "1 1 20",
            *(" ".join(f"{number:g}" for number in row) for row in rows),
        ]
    )


# Brightest at 30 degrees from its axis, and different on each of its four sides.
WALL_WASHER = ies_text(
    [0, 30, 60, 120],
    [0, 90, 180, 270, 360],
    [[500, peak, 200, 0] for peak in (1000, 750, 500, 250, 1000)],
)
