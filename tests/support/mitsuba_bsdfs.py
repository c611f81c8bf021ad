"""Print `tests/reference/materials/bsdfs.json`. It needs `mitsuba`, of the benchmark group."""

import json
import sys

import mitsuba as mi
import numpy as np

THIN_IORS = 1.33, 1.5, 2.4
BRUSHED = (0.3, 0.5), (0.5, 1.0), (0.7, 0.8)  # Roughness and anisotropy.


def directions(seed):
    points = np.random.default_rng(seed).normal(size=(12, 3))
    points[:, 2] = abs(points[:, 2]) + 0.1
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).round(7).tolist()


def surface(wo):
    interaction = mi.SurfaceInteraction3f()
    interaction.wi = mi.Vector3f(wo)
    return interaction


def thin_transmittance(ior, wo):
    """Mitsuba picks transmission with a probability that equals its transmittance."""
    bsdf = mi.load_dict({"type": "thindielectric", "int_ior": ior, "ext_ior": 1.0})
    return bsdf.sample(mi.BSDFContext(), surface(wo), 0.99999, [0.5, 0.5])[0].pdf


def brushed_value(roughness, anisotropy, wo, wi):
    """f * cos of a conductor that reflects everything, with glTF's two alphas."""
    alpha = roughness**2
    alphas = {"alpha_u": alpha + (1 - alpha) * anisotropy**2, "alpha_v": alpha}
    bsdf = mi.load_dict({"type": "roughconductor", "distribution": "ggx", **alphas})
    return bsdf.eval(mi.BSDFContext(), surface(wo), mi.Vector3f(wi))[0]


if __name__ == "__main__":
    mi.set_variant("scalar_rgb")
    wos, wis = directions(1), directions(2)
    thin = [[ior, [round(thin_transmittance(ior, wo), 7) for wo in wos]] for ior in THIN_IORS]
    brushed = [
        [*case, [round(brushed_value(*case, *pair), 7) for pair in zip(wos, wis, strict=True)]]
        for case in BRUSHED
    ]
    values = {"wo": wos, "wi": wis, "thindielectric": thin, "roughconductor": brushed}
    sys.stdout.write(json.dumps({"mitsuba": mi.__version__, **values}) + "\n")
