"""Learn a guiding field from a stage's samples, and describe it to the kernel."""

import math
from typing import Any

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array, KernelStruct
from rayfarm_core.kernel.guiding.fit import FIT_SAMPLE, MIXTURE_FIT, fit_mixtures
from rayfarm_core.kernel.guiding.layout import (
    GUIDED_LIGHT_SETS,
    GUIDING_SAMPLE,
    LIGHT_BINS,
    LOBE,
    LOBE_WORDS,
    LOBES,
    MIXTURE,
    REGION,
    REGION_NODE,
)
from rayfarm_core.kernel.guiding.regions import KEY, NODE_RANGE, REGION_BUILD, build_regions
from rayfarm_core.kernel.sampling.discrete import pad_cdf

from ..prepass_kind import Arrays

# A region has at most this times the root of the number of samples, so that both its mixture and
# its size gain from more of them (Müller, Gross and Novák 2017).
_REGION_SAMPLES = 4.0
_MIN_SPLIT_SAMPLES = 400
_NORMAL_WEIGHT = 3.0
_EM_ITERATIONS = 12
_LOBE_BLUR = 0.06
_MAX_WEIGHT = 0.6  # Of a sample, relative to the mean times the root of their number.
_MAX_PROBABILITY = 0.7  # The BSDF's samples must still find the light that training missed.
# Where light crosses the surface, paths may be trapped inside it for dozens of bounces, and the
# weights of their guided bounces multiply.
_MAX_CROSSING_PROBABILITY, _MIN_CROSSING_SHARE = 0.3, 0.05
_PRIOR_SAMPLES = 4  # A mixture with so many effective samples is trusted by half.
_PRIOR_SAMPLES_PER_BIN, _MIN_BIN_WEIGHT = 0.25, 0.05
_DARK_SHARE = 0.1  # Of the median region's light: what any region is taken to have.
_ROULETTE = {"bounce_gain": 3.5, "shadow_gain": 4.0, "min_survival": 0.1}
_CDF_STEPS = 2**12
_TINY = 1e-20


def blank_field() -> Arrays:
    """One region that guides nothing, and takes light to be the same everywhere."""
    nodes, regions = np.zeros(1, REGION_NODE), np.zeros(1, REGION)
    nodes["split"], regions["radiance"], regions["indirect"] = np.inf, 1, 1
    unread = {"mixtures": MIXTURE, "lobes": LOBE, "cdfs": np.float32}
    return {"nodes": nodes, "regions": regions} | {n: np.zeros(1, t) for n, t in unread.items()}


def is_declined(field: Arrays) -> bool:
    """Whether the pilot found the scene not worth guiding, and so left no field."""
    return "nodes" not in field


def describe_field(scene: CompiledScene, field: Arrays) -> dict[str, Any]:
    return {} if is_declined(field) else {"has_guiding": True, "guiding": field | _ROULETTE}


class _Regions:
    """Which region each sample is in. The samples lie region after region."""

    def __init__(self, sizes: Array) -> None:
        self.sizes, self.of_sample = sizes, np.repeat(np.arange(len(sizes)), sizes)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.of_sample, values, len(self.sizes))

    def mean(self, values: Array) -> Array:
        return self.sum(values) / np.maximum(self.sizes, 1)


def learn_field(words: Array) -> Arrays:
    """Each row of `words` is a GUIDING_SAMPLE."""
    nodes, samples, regions = _split(words)
    table = np.zeros(len(regions.sizes), REGION)
    _measure_light(table, samples, regions)
    mixtures = _fit_mixtures(table, samples, regions)
    lobes = np.zeros((len(table), LOBES, LOBE.itemsize // 4), np.float32)
    lobes[..., :LOBE_WORDS] = mixtures["words"].transpose(0, 2, 1)
    cdfs = [_cdfs(lobes.view(LOBE)["weight"][..., 0])]
    cdfs += [_cdfs(_light_bins(samples, regions, each)) for each in range(GUIDED_LIGHT_SETS)]
    mixtures["words"][:, -1] = np.diff(cdfs[0])  # The weights with which lobes are really drawn.
    return {
        "nodes": nodes,
        "regions": table,
        "mixtures": mixtures,
        "lobes": lobes.view(LOBE).reshape(-1),
        "cdfs": pad_cdf(np.hstack(cdfs)),
    }


def _split(words: Array) -> tuple[Array, Array, _Regions]:
    """Return the k-d tree, and the samples in its order."""
    samples = words.view(GUIDING_SAMPLE)[:, 0]
    size = max(int(_REGION_SAMPLES * math.sqrt(len(samples))), _MIN_SPLIT_SAMPLES)
    keys, room = np.zeros(len(samples), KEY), 8 * len(samples) // size + 1
    keys["values"][:, :3], keys["values"][:, 3:] = samples["position"], samples["normal"]
    keys["sample"] = np.arange(len(samples))
    nodes, ranges = np.zeros(room, REGION_NODE), np.zeros(room, NODE_RANGE)
    ranges[0] = 0, len(samples)
    build = KernelStruct(REGION_BUILD, keys=keys, nodes=nodes, ranges=ranges, max_nodes=room)
    build.set(max_region_size=size, normal_weight=_NORMAL_WEIGHT)
    build_regions(build.array)
    nodes = nodes[: build["node_count"]].copy()
    leaves = np.flatnonzero(nodes["child"] == np.arange(len(nodes)))
    leaves = leaves[np.argsort(ranges["first"][leaves], kind="stable")]
    nodes["region"][leaves] = np.arange(len(leaves))
    sizes = ranges["end"][leaves] - ranges["first"][leaves]
    return nodes, samples.take(keys["sample"]), _Regions(sizes)


def _measure_light(table: Array, samples: Array, regions: _Regions) -> None:
    throughput, direct = samples["throughput"].astype(float), samples["direct"].astype(float)
    arrived = regions.sum(throughput) + _TINY
    table["indirect"] = regions.sum(samples["indirect"]) / arrived
    table["direct"] = np.sqrt(regions.sum(direct * direct / (throughput + _TINY)) / arrived)
    radiance = table["indirect"] + regions.sum(direct) / arrived
    typical = np.median(radiance[radiance > 0]) if radiance.any() else 1
    table["radiance"] = radiance + _DARK_SHARE * typical
    table["indirect"] += _DARK_SHARE * typical


def _fit_mixtures(table: Array, samples: Array, regions: _Regions) -> Array:
    """Each direction counts by the share of its pixel that it brought."""
    is_lit = (samples["indirect"] > 0) & (samples["bsdf_pdf"] > 0)
    regions, samples = _Regions(regions.sum(is_lit).astype(int)), samples.compress(is_lit)
    table["center"] = np.stack([regions.mean(each) for each in samples["position"].T], axis=1)
    rays = np.empty(len(samples), FIT_SAMPLE)
    rays["offset"] = samples["position"] - table["center"][regions.of_sample]
    x, y, z = rays["offset"].T
    table["radius"] = np.sqrt(regions.mean(x * x + y * y + z * z)) + 1e-9
    for name in "direction", "bsdf_pdf", "breadth":
        rays[name] = samples[name]
    weights = samples["indirect"] / samples["pixel_estimate"].astype(float)
    # Truncated importance sampling (Ionides 2008), so that no one path takes over a region.
    limits = _MAX_WEIGHT * regions.mean(weights) * np.sqrt(regions.sizes)
    weights = np.minimum(weights, limits[regions.of_sample])
    weights /= regions.sum(weights)[regions.of_sample]
    rays["weight"], rays["gap"] = weights, 1

    mixtures = np.zeros(len(table), MIXTURE)
    fit = KernelStruct(MIXTURE_FIT, samples=rays, regions=table, mixtures=mixtures)
    fit.set(starts=np.r_[0, regions.sizes.cumsum()].astype(np.int32), region_count=len(table))
    fit.set(iterations=_EM_ITERATIONS, blur=_LOBE_BLUR)
    fit_mixtures(fit.array)
    confidence = 1 / (1 + _PRIOR_SAMPLES * regions.sum(weights * weights))
    cosines = (samples["direction"] * samples["normal"]).cumsum(axis=1)[:, -1]
    is_crossed = regions.sum(weights * (cosines < 0)) > _MIN_CROSSING_SHARE
    limit = np.where(is_crossed, _MAX_CROSSING_PROBABILITY, _MAX_PROBABILITY)
    table["probability"] = np.minimum(table["probability"], limit) * confidence
    return mixtures


def _light_bins(samples: Array, regions: _Regions, light_set: int) -> Array:
    """Weigh each bin by the root mean square of the light that its shadow rays brought."""
    direct, count = samples["direct"].astype(float), len(regions.sizes)
    bins = samples["light_bins"] // LIGHT_BINS**light_set % LIGHT_BINS
    squares = direct * direct / (samples["throughput"] + _TINY)
    sums = np.bincount(regions.of_sample * LIGHT_BINS + bins, squares, count * LIGHT_BINS)
    means = regions.sum(squares) / LIGHT_BINS + _TINY * _TINY
    # Few effective samples draw the weights toward 1.
    lit = (LIGHT_BINS**2 * means * means / (regions.sum(squares * squares) + _TINY**3))[:, None]
    prior = _PRIOR_SAMPLES_PER_BIN * LIGHT_BINS
    relative = sums.reshape(count, LIGHT_BINS) / means[:, None]
    return np.maximum(np.sqrt((relative * lit + prior) / (lit + prior)), _MIN_BIN_WEIGHT)


def _cdfs(weights: Array) -> Array:
    """A CDF for each row, in steps that the sampler's numbers fill exactly. No pmf is 0."""
    sums, count = np.pad(weights.astype(float).cumsum(axis=1), [(0, 0), (1, 0)]), weights.shape[1]
    steps = np.floor(sums / sums[:, -1:] * (_CDF_STEPS - count)) + np.arange(count + 1)
    return (steps / _CDF_STEPS).astype(np.float32)
