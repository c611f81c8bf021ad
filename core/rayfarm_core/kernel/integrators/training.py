"""Record the vertices of the camera paths from which the guiding field is learnt.

A record notes what its path had gained before and after its shadow rays. With the path's total,
that tells what came by the bounce.
"""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Mask
from ..backend.memory import Ptr, pointer_to
from ..backend.simd import to_ints, where
from ..backend.structs import compress_store, gather, lanes_struct
from ..bsdfs.interface import BSDFSample
from ..guiding.layout import GUIDED_LIGHT_SETS, GUIDING_SAMPLE, LIGHT_BINS
from ..math.vec import mean, to_world
from ..sampling.dimensions import LIGHT_SAMPLE, TRAINING_CHOICE, sample_1d, sample_2d
from .state import REORDER_SIZE, reorder_slots
from .transparency import is_straight
from .wavefront import PathVertex

MAX_RECORDED_BOUNCES = 16
TRAINING_RECORD = np.dtype(
    [
        ("sample", GUIDING_SAMPLE),  # Its `indirect` is all that the path gained up to the bounce.
        ("path_id", "i4"),
        ("choice", "f4"),  # A random number, by which records are thinned out.
        ("padding", "i4", 6),
    ]
)
TRAINING_FIELDS: list[tuple[Any, ...]] = [
    ("records", pointer_to(TRAINING_RECORD)),  # In no fixed order, but for those of one path.
    ("path_radiances", pointer_to("f4")),  # By id.
    ("record_count", "i4"),
    ("closed_count", "i4"),  # The records before this one have the light of their shadow rays.
]
_Sample, _Record = lanes_struct(GUIDING_SAMPLE), lanes_struct(TRAINING_RECORD)


@noinline
def record_vertex(wave: Ptr, task: Ptr, vertex: PathVertex, bsdf: BSDFSample, active: Mask) -> None:
    path, surface, guide = vertex.path, vertex.surface, vertex.guide
    # A path that goes straight on has used no bounce, so it could fill any buffer.
    active &= guide.applies & (path.bounces < MAX_RECORDED_BOUNCES) & ~is_straight(surface, bsdf)
    bins = 0 * path.id
    for light_set in range(GUIDED_LIGHT_SETS - 1, -1, -1):
        bins = bins * LIGHT_BINS + to_ints(sample_2d(path, LIGHT_SAMPLE, light_set)[0] * LIGHT_BINS)
    sample = _Sample(
        position=surface.position,
        normal=surface.frame[2],
        direction=to_world(surface.frame, bsdf.wi),
        bsdf_pdf=where(bsdf.pdf > 0, bsdf.pdf / (1 - guide.specular_probability), 0),
        breadth=guide.breadth,
        throughput=mean(path.throughput),
        direct=guide.radiance_before,
        indirect=guide.radiance_before,
        pixel_estimate=gather(wave.pixel_estimates, reorder_slots(path.id, active)),
        light_bins=bins,
    )
    record = _Record(sample=sample, path_id=path.id, choice=sample_1d(path, TRAINING_CHOICE))
    task.record_count = compress_store(task.records, task.record_count, active, record)


@inline
def _radiance(wave: Ptr, path_id: int) -> float:
    return mean(wave.radiances[path_id & (REORDER_SIZE - 1)].radiance)


@noinline
def close_records(scene: Ptr, wave: Ptr, task: Ptr, first_finished: int, end_finished: int) -> None:
    """Call it after each wave's shadow rays, with the paths that are about to join the film."""
    if not scene.guiding.is_training:
        return
    for index in range(task.closed_count, task.record_count):
        sample = task.records[index].sample
        sample.indirect = _radiance(wave, task.records[index].path_id)
        sample.direct = sample.indirect - sample.direct
    task.closed_count = task.record_count
    for path_id in range(first_finished, end_finished):
        task.path_radiances[path_id] = _radiance(wave, path_id)
