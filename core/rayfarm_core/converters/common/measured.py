"""Measured optical constants in linear Rec. 709, by the names that scene files use."""

import numpy as np

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.scene.values import unknown

# Eta and k. `_palik` marks a second measurement, from the Handbook of Optical Constants of Solids.
_CONDUCTORS = """
Ag 0.1553 0.1167 0.1384 4.828 3.122 2.147
Al 1.658 0.8804 0.5212 9.224 6.27 4.837
AlAs 3.605 3.233 2.216 0.0006794 0 0.007513
AlSb 0 4.139 4.669 0 0.09401 1.301
Au 0.143 0.3753 1.442 3.983 2.386 1.603
Be 4.185 3.185 2.784 3.835 3.01 2.869
Cr 4.37 2.917 1.655 5.207 4.231 3.755
CsI 2.145 1.702 1.662 0 0 0
Cu 0.201 0.9237 1.102 3.913 2.453 2.142
Cu2O 3.552 2.95 2.752 0.1142 0.1939 0.6061
CuO 3.248 2.448 2.21 0.5211 0.57 0.7222
CuZn 0.444 0.527 1.094 3.695 2.765 1.829
Cu_palik 0.2132 0.9197 1.102 3.922 2.457 2.137
Hg 2.399 1.44 0.9096 6.328 4.372 3.422
HgTe 4.779 3.231 2.66 1.632 1.581 1.729
Ir 3.086 2.082 1.618 5.592 4.067 3.267
K 0.06404 0.04641 0.03818 2.104 1.349 0.9131
Li 0.2658 0.1956 0.2209 3.54 2.311 1.669
MgO 2.09 1.651 1.595 0 0 0
Mo 4.484 3.525 2.776 4.111 3.421 3.151
Na 0.06027 0.05614 0.06199 3.179 2.112 1.579
Nb 3.42 2.79 2.396 3.441 2.738 2.58
Ni 2.367 1.663 1.467 4.499 3.05 2.345
Rh 2.586 1.86 1.554 6.782 4.703 3.976
Se 4.058 2.843 2.821 0.754 0.6384 0.5218
Se-e 5.723 4.166 4.081 0.8711 1.105 1.565
SiC 3.172 2.526 2.479 0 0 0
SnTe 4.524 1.982 1.282 0 0 0
Ta 2.063 2.393 2.628 2.408 1.741 1.947
Te 7.39 4.482 2.637 3.256 3.527 3.292
Te-e 7.509 4.296 2.37 5.584 4.947 3.998
ThF4 1.831 1.442 1.388 0 0 0
TiC 3.701 2.837 2.582 3.266 2.352 2.173
TiN 1.648 1.151 1.38 3.368 1.943 1.102
TiO2 3.457 2.802 2.905 0.0001053 0 0.0006529
TiO2-e 3.107 2.513 2.582 0 0 0.0001827
V 4.278 3.513 2.761 3.491 2.889 3.112
VC 3.658 2.753 2.533 3.068 2.199 1.963
VN 2.866 2.119 1.94 3.032 2.056 1.616
W 4.371 3.3 2.998 3.501 2.605 2.273
a-C 2.944 2.227 1.968 0.8875 0.7993 0.8153
d-C 2.709 2.319 2.229 0 0 0
"""
# Reduced scattering and absorption per millimetre: Jensen et al. 2001, and from "Lowfat Milk" on,
# Narasimhan et al. 2006.
_MEDIA = """
Apple 2.29 2.39 1.97 0.003 0.0034 0.046
Chicken1 0.15 0.21 0.38 0.015 0.077 0.19
Chicken2 0.19 0.25 0.32 0.018 0.088 0.2
Cream 7.38 5.47 3.15 0.0002 0.0028 0.0163
Ketchup 0.18 0.07 0.03 0.061 0.97 1.45
Marble 2.19 2.62 3 0.0021 0.0041 0.0071
Potato 0.68 0.7 0.55 0.0024 0.009 0.12
Skimmilk 0.7 1.22 1.9 0.0014 0.0025 0.0142
Skin1 0.74 0.88 1.01 0.032 0.17 0.48
Skin2 1.09 1.59 1.79 0.013 0.07 0.145
Spectralon 11.6 20.4 14.9 0 0 0
Wholemilk 2.55 3.21 3.77 0.0011 0.0024 0.014
Lowfat Milk 0.8919 1.514 2.532 0.002875 0.00575 0.0115
Reduced Milk 2.486 3.167 4.521 0.002556 0.005111 0.01278
Regular Milk 4.551 5.829 7.136 0.001533 0.0046 0.01993
Espresso 0.7238 0.8456 1.025 4.798 6.575 8.849
Mint Mocha Coffee 0.316 0.3854 0.4813 3.772 5.823 7.82
Lowfat Soy Milk 0.3058 0.3423 0.6166 0.001438 0.007188 0.03594
Regular Soy Milk 0.5922 0.7387 1.469 0.001917 0.009583 0.06517
Lowfat Chocolate Milk 0.6493 0.8392 1.106 0.0115 0.0368 0.1564
Regular Chocolate Milk 1.459 2.129 2.953 0.01006 0.04313 0.1438
Coke 8.905e-5 8.372e-5 0 0.1001 0.165 0.2468
Pepsi 6.17e-5 4.256e-5 0 0.09164 0.1416 0.2073
Sprite 6.031e-6 6.414e-6 6.55e-6 0.001886 0.001831 0.002003
Gatorade 0.002457 0.003007 0.003733 0.02479 0.01929 0.008878
Chardonnay 1.798e-5 1.376e-5 1.202e-5 0.01078 0.01186 0.024
White Zinfandel 1.75e-5 1.907e-5 1.288e-5 0.01207 0.01618 0.01984
Merlot 2.113e-5 0 0 0.1163 0.2519 0.2943
Budweiser Beer 2.436e-5 2.408e-5 1.056e-5 0.01149 0.02491 0.05779
Coors Light Beer 5.092e-5 4.301e-5 0 0.006164 0.01398 0.03498
"""


def _look_up(kind: str, table: str, *spellings: str) -> tuple[Floats, Floats]:
    rows = [line.rsplit(maxsplit=6) for line in table.strip().splitlines()]
    by_name = {name.lower(): numbers for name, *numbers in rows}
    for name in spellings:
        if numbers := by_name.get(name.lower()):
            return np.array(numbers[:3], np.float64), np.array(numbers[3:], np.float64)
    raise AssetError(unknown(kind, spellings[0], (row[0] for row in rows)))


def conductor_index(name: str) -> tuple[Floats, Floats]:
    """Return eta and k."""
    return _look_up("conductor", _CONDUCTORS, name, name.removesuffix("_palik"))


def medium_coefficients(name: str) -> tuple[Floats, Floats]:
    """Return the reduced scattering coefficient and the absorption coefficient."""
    return _look_up("measured medium", _MEDIA, name)
