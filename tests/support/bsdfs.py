"""Call one material's BSDF from Python."""

import numpy as np

from rayfarm_core.kernel.backend.jit import inline
from rayfarm_core.kernel.backend.memory import VEC3
from rayfarm_core.kernel.backend.simd import broadcast, to_floats, where
from rayfarm_core.kernel.backend.structs import replace
from rayfarm_core.kernel.bsdfs import (
    bsdf_specular_probability,
    bsdf_transparency,
    evaluate_bsdf,
    sample_bsdf,
)
from rayfarm_core.kernel.bsdfs.interaction import SurfaceInteraction
from rayfarm_core.kernel.math.vec import orthonormal_basis, unit_z
from rayfarm_core.kernel.textures.shader import shader_reader
from support.kernel_scenes import ball, settings
from support.probes import probe
from support.rendering import build

read_header = shader_reader("header")
OUTSIDE, INSIDE = 1, -1


@inline
def surface(hit_data, given):
    zero, up, shader = broadcast(0.0), unit_z(), read_header(hit_data)
    ior = where(given.j > 0, to_floats(given.j) / 1e6, shader.ior)
    return SurfaceInteraction(
        position=up,
        normal=up,
        frame=orthonormal_basis(up),
        wo=given.a,
        coat_normal=up,
        cos_ng=to_floats(given.i),
        uv=(zero, zero),
        tangent=orthonormal_basis(up)[0],
        bitangent=orthonormal_basis(up)[1],
        object_position=up,
        object_id=given.j,
        barycentrics=up,
        ray_offset=zero,
        terminator_offset=zero,
        self_primitive=given.j,
        data=hit_data,
        shader=replace(shader, "ior", ior),
    )


@probe(
    wi=VEC3,
    weight=VEC3,
    drawn_diffuse=VEC3,
    drawn_pdf="f4",
    value=VEC3,
    diffuse=VEC3,
    pdf="f4",
    transparency=VEC3,
    specular_probability="f4",
)
def scatter(scene, hit_data, given):
    """From `a`, on the side `i`: what is drawn, and the BSDF toward `b`.

    If `j` is given, it is a million times the relative index.
    """
    at = surface(hit_data, given)
    wi, weight, drawn_diffuse, drawn_pdf = sample_bsdf(scene, at, given.u, given.v, given.w)
    value, diffuse, pdf = evaluate_bsdf(scene, at, given.b)
    straight = bsdf_transparency(scene, at), bsdf_specular_probability(scene, at)
    return wi, weight, drawn_diffuse, drawn_pdf, value, diffuse, pdf, straight[0], straight[1]


def principled(**parameters):
    return {"type": "principled", "base_color": [0.9, 0.5, 0.2]} | parameters


SOLID = {"transmission": 1, "thin_walled": False}


def frame_with(material):
    return build({"objects": [ball(material=material)], "render": settings(1, 1)})


def view(degrees):
    polar = np.radians(degrees)
    return np.array([np.sin(polar) * 0.8, np.sin(polar) * 0.6, np.cos(polar)])
