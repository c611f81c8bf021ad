"""COLLADA's cameras. The teaching dialect places them by the model's bounds."""

from xml.etree.ElementTree import Element

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.formats.collada.document import number
from rayfarm_core.importers.parts import ImportedCamera


def add_camera(
    builder: ModelBuilder,
    source: Element,
    names: tuple[str, ...],
    matrix: Floats,
    unit: float,
    teaching: bool,
) -> None:
    lens = source.find("optics/technique_common/*")
    if lens is None:
        builder.ignore("cameras with no standard optics")
        return
    orthographic = lens.tag == "orthographic"
    if orthographic:
        width, height = (number(lens, f"{axis}mag") * unit for axis in "xy")
    else:
        angles = [number(lens, f"{axis}fov") for axis in "xy"]
        if not 0 <= min(angles) <= max(angles) < 180:
            raise AssetError(f"has a field of view of {max(angles, key=abs):g} degrees")
        width, height = (float(deterministic_math.tan_degrees(angle / 2)) for angle in angles)
    aspect = width / height if width and height else number(lens, "aspect_ratio")
    height = height or width / (aspect or 1)
    frame, near, far = (
        transforms.rigid(matrix),
        number(lens, "znear") * unit,
        number(lens, "zfar") * unit,
    )
    if teaching:
        center, radius = builder.bounding_sphere
        toward_eye = deterministic_math.unit(course_direction(matrix))
        frame, near, far = transforms.facing(center + 3 * radius * toward_eye, -toward_eye), 0, 0
        builder.warn("its camera is placed as the course's program places it, not as the file says")
    half_width = height * aspect if aspect else width
    camera = ImportedCamera(
        names[-1],
        frame,
        height,
        half_width or None,
        orthographic,
        max(near, 0),
        far or None,
        aspect or None,
    )
    builder.add_camera(camera)
    if teaching:  # The course's program uses the last camera.
        builder.cameras.insert(0, builder.cameras.pop())


def course_direction(matrix: Floats) -> Floats:
    """Transform the local -Z as a point and use it as a direction, as the course's program does."""
    return matrix[:3, 3] - matrix[:3, 2]
