"""Writes small USD layers and packages, and reads what was imported from them."""

import io
import re
import zipfile

import numpy as np

from support.model_files import load, write

SQUARE = """int[] faceVertexCounts = [4]
int[] faceVertexIndices = [0, 1, 2, 3]
point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
uniform token subdivisionScheme = "none"
"""
UVS = 'texCoord2f[] primvars:st = [(0, 0), (1, 0), (1, 1), (0, 1)] (interpolation = "vertex")\n'
TWO_SQUARES = """int[] faceVertexCounts = [4, 4]
int[] faceVertexIndices = [0, 1, 4, 3, 1, 2, 5, 4]
point3f[] points = [(0, 0, 0), (1, 0, 0), (2, 0, 0), (0, 1, 0), (1, 1, 0), (2, 1, 0)]
"""
CUBE = """int[] faceVertexCounts = [4, 4, 4, 4, 4, 4]
int[] faceVertexIndices = [0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3]
point3f[] points = [(-1, -1, -1), (-1, -1, 1), (-1, 1, -1), (-1, 1, 1),
    (1, -1, -1), (1, -1, 1), (1, 1, -1), (1, 1, 1)]
"""


def layer(body, header="metersPerUnit = 1"):
    return f"#usda 1.0\n(\n{header}\n)\n{body}\n"


def prim(kind, name, *lines, meta="", specifier="def"):
    body = "\n".join(lines)
    return f'{specifier} {kind} "{name}" (\n{meta}\n)\n{{\n{body}\n}}\n'


def square(name="Square", *lines, meta=""):
    return prim("Mesh", name, SQUARE, *lines, meta=meta)


def ops(**values):
    """Write transform operations: `translate="(1, 2, 3)"`, or `rotateY="{0: 0, 24: 90}"`."""
    lines = []
    for name, value in values.items():
        kind = "double" if name[-1] in "XYZ" and name[-2] not in "XYZ" else "double3"
        kind = {"orient": "quatd", "transform": "matrix4d"}.get(name, kind)
        lines.append(f"{kind} xformOp:{name}{'.timeSamples' * value.startswith('{')} = {value}")
    order = ", ".join(f'"xformOp:{name}"' for name in values)
    return "\n".join([*lines, f"uniform token[] xformOpOrder = [{order}]"])


def shader(name, kind, *lines):
    outputs = [f"token outputs:{each}" for each in ("surface", "out", "result", "rgb", *"rgba")]
    return prim("Shader", name, f'uniform token info:id = "{kind}"', *lines, *outputs)


def material(name, *inputs, nodes=(), kind="UsdPreviewSurface"):
    output = "surface" if kind == "UsdPreviewSurface" else "mtlx:surface"
    connection = f"token outputs:{output}.connect = </{name}/Surface.outputs:surface>"
    return prim("Material", name, connection, shader("Surface", kind, *inputs), *nodes)


def binding(name):
    return f"rel material:binding = </{name}>"


def package(files, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return stream.getvalue()


def load_stage(folder, *prims, header="metersPerUnit = 1", files=None, **options):
    path = write(folder, {"a.usda": layer("\n".join(prims), header), **(files or {})})
    return load(path, **options)


def points_of(part, instance=0):
    matrix = part.to_model[instance]
    return part.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3]


def bounds_of(part):
    points = points_of(part)
    return np.array([points.min(axis=0), points.max(axis=0)])


def face_normals(part):
    a, b, c = np.swapaxes(points_of(part)[part.mesh.faces], 0, 1)
    return np.cross(b - a, c - a) * np.sign(np.linalg.det(part.to_model[0]))


def at(model, time_code):
    return model.posed(["timeline"], time_code / 24)


def material_of(model, index=0):
    return model.materials[model.parts[index].material].material


SKELETON = prim(
    "Skeleton",
    "Skeleton",
    'uniform token[] joints = ["hip", "hip/knee"]',
    *(
        f"""uniform matrix4d[] {name} = [((1,0,0,0), (0,1,0,0), (0,0,1,0), (0,0,1,1)),
        ((1,0,0,0), (0,1,0,0), (0,0,1,0), (0,1,{z},1))]"""
        for name, z in [("bindTransforms", 1), ("restTransforms", 0)]
    ),
    "rel skel:animationSource = </Root/Animation>",
    ops(translate="(5, 0, 0)"),
    meta='apiSchemas = ["SkelBindingAPI"]',
) + prim(
    "SkelAnimation",
    "Animation",
    """uniform token[] joints = ["hip/knee"]
float3[] translations.timeSamples = {0: [(0, 1, 0)], 24: [(1, 2, 0)]}
quatf[] rotations.timeSamples = {0: [(1, 0, 0, 0)], 24: [(0.6, 0, 0.8, 0)]}
half3[] scales = [(1, 2, 1)]
uniform token[] blendShapes = ["other", "smile"]
float[] blendShapeWeights.timeSamples = {0: [1, 0], 24: [0, 1]}""",
)
JOINT_WEIGHTS = """rel skel:skeleton = </Root/Skeleton>
uniform token[] skel:joints = ["hip/knee", "hip"]
matrix4d primvars:skel:geomBindTransform = ((2,0,0,0), (0,2,0,0), (0,0,2,0), (0,0,3,1))
int[] primvars:skel:jointIndices = [1, 0, 1, 0, 0, 1, 0, 0] (elementSize = 2
    interpolation = "vertex")
float[] primvars:skel:jointWeights = [1, 0, 0.5, 0.5, 0.75, 0.25, 1, 0] (elementSize = 2
    interpolation = "vertex")
normal3f[] normals = [(0, 0, 1), (0, 0, 1), (0, 0, 1), (0, 0, 1)]
"""
BLEND_SHAPE = """rel skel:skeleton = </Root/Skeleton>
uniform token[] skel:blendShapes = ["smile"]
rel skel:blendShapeTargets = </Root/Square/Smile>
""" + prim(
    "BlendShape",
    "Smile",
    """uniform int[] pointIndices = [2]
uniform vector3f[] offsets = [(0, 0, 4)]
uniform vector3f[] inbetweens:half = [(0, 0, 1)] (weight = 0.5)""",
)


def rich_layer():
    """Use most of what the reader knows, for the damage tests. It needs "a.png" and "b.usda"."""
    texture = shader(
        "Texture",
        "UsdUVTexture",
        'asset inputs:file = @a.png@\ntoken inputs:wrapS = "black"',
        "float4 inputs:scale = (2, 1, 1, 1)\nfloat4 inputs:bias = (0.1, 0, 0, 0)",
        "float2 inputs:st.connect = </M/Move.outputs:result>",
    )
    move = shader("Move", "UsdTransform2d", "float inputs:rotation = 30")
    inputs = [
        f"float inputs:{name}.connect = </M/Texture.outputs:{output}>"
        for name, output in [("diffuseColor", "rgb"), ("normal", "rgb"), ("roughness", "g")]
    ]
    creases = """int[] creaseIndices = [0, 1, 4]\nint[] creaseLengths = [3]
float[] creaseSharpnesses = [1.5]\nint[] cornerIndices = [2]\nfloat[] cornerSharpnesses = [2]
int[] holeIndices = [1]\nuniform token subdivisionScheme = "bilinear"
texCoord2f[] primvars:st = [(0, 0), (1, 1)] (interpolation = "faceVarying")
int[] primvars:st:indices = [0, 1, 0, 1, 0, 1, 1, 1]
color3f[] primvars:displayColor = [(1, 0, 0), (0, 1, 0)] (interpolation = "uniform")"""
    subset = prim("GeomSubset", "Subset", "int[] indices = [0]", binding("M"))
    instancer = """rel prototypes = </Copy>\nint[] protoIndices = [0, 0]\nint64[] invisibleIds = [7]
point3f[] positions.timeSamples = {0: [(0, 0, 0), (1, 0, 0)], 9: [(0, 1, 0), (1, 1, 0)]}
quath[] orientations = [(1, 0, 0, 0), (0, 1, 0, 0)]\nfloat3[] scales = [(1, 1, 1), (2, 2, 2)]"""
    spot = (
        "float inputs:shaping:cone:angle = 40\nfloat inputs:radius = 2\nbool inputs:normalize = 1"
    )
    prims = [
        material("M", *inputs, "float inputs:opacity = 0.5", nodes=[texture, move]),
        material("X", "float inputs:coat = 1", kind="ND_standard_surface_surfaceshader"),
        prim(
            "Mesh", "Pair", TWO_SQUARES, creases, subset, ops(rotateXYZ="{0: (0,0,0), 9: (1,2,3)}")
        ),
        prim("SkelRoot", "Root", SKELETON, square("Square", JOINT_WEIGHTS, BLEND_SHAPE)),
        prim("", "Copy", binding("X"), meta="references = @b.usda@ (offset = 2)\ninstanceable = 1"),
        prim("PointInstancer", "Instancer", instancer),
        prim("Points", "Points", "point3f[] points = [(0, 1, 2)]\nfloat[] widths = [0.5]"),
        prim("Camera", "Camera", "float focalLength.timeSamples = {0: 30, 9: 40}\nfloat fStop = 2"),
        prim(
            "SphereLight", "Spot", spot, 'token visibility.timeSamples = {0: "invisible", 5: "x"}'
        ),
        prim("RectLight", "Rect", "float inputs:width = 2\nfloat inputs:exposure = 1"),
        prim("CylinderLight", "Tube", "float inputs:length = 2", ops(scale="(1, 2, 3)")),
        prim("DistantLight", "Sun", "float inputs:angle = 1\nfloat inputs:intensity = 2"),
        prim("DomeLight", "Dome", "asset inputs:texture:file = @a.png@", ops(rotateY="10")),
    ]
    return layer("\n".join(prims), 'metersPerUnit = 0.5\nupAxis = "Y"\nendTimeCode = 24')


REFERENCED_LAYER = layer(
    prim(
        "Xform",
        "B",
        prim("Scope", "Looks", meta="references = @a.mtlx@</MaterialX/Materials>"),
        prim("Cylinder_1", "Cylinder", "double height = 2"),
        prim("Cube", "Cube", binding("B/Looks/Wood")),
    ),
    'defaultPrim = "B"',
)
MATERIALX = """<?xml version="1.0"?><materialx version="1.38" fileprefix="./">
<nodegraph name="G"><input name="map" type="filename" value="a.png" colorspace="srgb_texture"/>
<image name="I" type="color3"><input name="file" type="filename" interfacename="map"/></image>
<output name="color" type="color3" nodename="I"/></nodegraph>
<standard_surface name="S" type="surfaceshader"><input name="metalness" type="float" value="0.5"/>
<input name="base_color" type="color3" nodegraph="G" output="color"/></standard_surface>
<surfacematerial name="Wood" type="material">
<input name="surfaceshader" type="surfaceshader" nodename="S"/></surfacematerial></materialx>"""
_ATTRIBUTE = re.compile(rb"(?m)^(?:uniform )?(?!def )([\w\[\]]+) ([\w:]+)[\w.]* = .*[^,\n]$")
_DECLARATIONS = [
    *("float %s = 0", "float %s = -1", "float %s = nan", "double %s = 1e300", "float %s = 1e-30"),
    *('token %s = "x"', "string[] %s = []", 'token[] %s = ["a", "a/b", "a"]', "asset %s = @x@"),
    *(
        "int[] %s = []",
        "int[] %s = [-1]",
        "int[] %s = [0, 1, 9, 3]",
        "int %s = 2",
        "float %s = None",
    ),
    *(
        "float[] %s = [0.5, inf]",
        "float2 %s = (0, 0)",
        "float3[] %s = [(0, nan, 0)]",
        "bool %s = 1",
    ),
    *("float3 %s = (0, 0, 0)", "quatf[] %s = [(0, 0, 0, 0)]", "rel %s", "rel %s = </>"),
    *("rel %s = </Pair.points>", "rel %s = </Root>", "float %s.connect = </M/Move.outputs:out>"),
    *(
        "float3[] %s.timeSamples = {0: [], 9: [(1, 2, 3)]}",
        "float %s.timeSamples = {1: None, 2: 3}",
    ),
    "matrix4d[] %s = [((0,0,0,0), (0,0,0,0), (0,0,0,0), (0,0,0,0))]",
]


def damage_usda(data, rng):
    """Remove one property, or give it another type and value."""
    found = rng.choice(list(_ATTRIBUTE.finditer(data)))
    line = b"" if rng.random() < 0.1 else rng.choice(_DECLARATIONS).encode() % found[2]
    return data[: found.start()] + line + data[found.end() :]
