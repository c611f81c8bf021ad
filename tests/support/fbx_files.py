"""Writes text FBX 7.4 files."""

import base64

TICKS_PER_SECOND = 46186158000


def _array(name, values):
    return f"{name}: *{len(values)} {{\na: {','.join(map(str, values))}\n}}\n"


def _properties(values):
    def row(name, value):
        numbers = ",".join(map(str, value if isinstance(value, tuple) else (value,)))
        spelled = name.replace("Lcl_", "Lcl ")
        return f'P: "{spelled}", "", "", "A",{numbers}\n'

    return f"Properties70: {{\n{''.join(row(*each) for each in values.items())}}}\n"


class Fbx:
    def __init__(self, **settings):
        self._settings, self._objects, self._connections = settings, [], []

    def add(self, kind, name, subtype="", body="", *, parent=None, slot=None, **properties):
        number = 100 + len(self._objects)
        head = f'{kind}: {number}, "{kind}::{name}", "{subtype}"'
        self._objects.append(f"{head} {{\n{_properties(properties)}{body}}}\n")
        if parent is not None:
            self.connect(number, parent, slot)
        return number

    def connect(self, child, parent, slot=None):
        kind, more = ("OP", f', "{slot}"') if slot else ("OO", "")
        self._connections.append(f'C: "{kind}",{child},{parent}{more}\n')

    def node(self, name, parent=0, **properties):
        return self.add("Model", name, "Mesh", parent=parent, InheritType=1, **properties)

    def square(self, node):
        """Give a node a square from (0, 0, 0) to (100, 100, 0)."""
        uvs = (
            'LayerElementUV: 0 {\nName: "map"\nMappingInformationType: "ByPolygonVertex"\n'
            f'ReferenceInformationType: "Direct"\n{_array("UV", [0, 0, 1, 0, 1, 1, 0, 1])}}}\n'
        )
        body = _array("Vertices", [0, 0, 0, 100, 0, 0, 100, 100, 0, 0, 100, 0])
        body += _array("PolygonVertexIndex", [0, 1, 2, -4]) + uvs
        return self.add("Geometry", "", "Mesh", body, parent=node)

    def material(self, node, name="paint", **properties):
        return self.add("Material", name, "", 'ShadingModel: "phong"\n', parent=node, **properties)

    def texture(self, material, slot, path, content=None, **properties):
        body = f'RelativeFilename: "{path}"\n'
        texture = self.add("Texture", "t", "", body, parent=material, slot=slot, **properties)
        if content:
            body += f'Content: ,\n"{base64.b64encode(content).decode()}"\n'
            self.add("Video", "t", "Clip", body, parent=texture)

    def skin(self, geometry, bone, vertices):
        skin = self.add("Deformer", "", "Skin", parent=geometry)
        identity = [int(index % 5 == 0) for index in range(16)]
        body = _array("Indexes", vertices) + _array("Weights", [1] * len(vertices))
        body += _array("Transform", identity) + _array("TransformLink", identity)
        self.connect(bone, self.add("Deformer", "", "Cluster", body, parent=skin))

    def blend_shape(self, geometry, vertex, offset):
        deformer = self.add("Deformer", "", "BlendShape", parent=geometry)
        body = _array("FullWeights", [100])
        channel = self.add(
            "Deformer", "k", "BlendShapeChannel", body, parent=deformer, DeformPercent=0
        )
        body = _array("Indexes", [vertex]) + _array("Vertices", offset)
        self.add("Geometry", "k", "Shape", body, parent=channel)
        return channel

    def clip(self, name, *tracks):
        """Add a take of one second. A track is (object, property, component, last value)."""
        stack = self.add("AnimationStack", name, LocalStart=0, LocalStop=TICKS_PER_SECOND)
        layer = self.add("AnimationLayer", "", parent=stack)
        for target, slot, component, last in tracks:
            node = self.add("AnimationCurveNode", "", parent=layer)
            self.connect(node, target, slot)
            body = _array("KeyTime", [0, TICKS_PER_SECOND]) + _array("KeyValueFloat", [0, last])
            body += _array("KeyAttrFlags", [4]) + _array("KeyAttrDataFloat", [0] * 4)
            body += _array("KeyAttrRefCount", [2])
            self.add("AnimationCurve", "", "", body, parent=node, slot=f"d|{component}")

    def text(self):
        axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0, "UnitScaleFactor": 1}
        return (
            "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}\n"
            f"GlobalSettings: {{\n{_properties(axes | self._settings)}}}\n"
            f"Objects: {{\n{''.join(self._objects)}}}\n"
            f"Connections: {{\n{''.join(self._connections)}}}\n"
        )


def rich_fbx(png):
    """A textured square whose top follows a bone and whose first corner has a blend shape."""
    fbx = Fbx()
    node, bone = fbx.node("flag"), fbx.add("Model", "bone", "LimbNode", parent=0)
    geometry = fbx.square(node)
    material = fbx.material(node, DiffuseColor=(1, 0, 0), ShininessExponent=30, Opacity=0.5)
    fbx.texture(material, "DiffuseColor", "a.png", Scaling=(2, 3, 1))
    fbx.texture(material, "NormalMap", "C:\\gone\\b.png", png)
    fbx.skin(geometry, bone, [2, 3])
    channel = fbx.blend_shape(geometry, 0, [0, 0, 100])
    fbx.clip(
        "wave",
        (bone, "Lcl Translation", "X", 200),
        (channel, "DeformPercent", "DeformPercent", 100),
    )
    for kind, values in {"Camera": {"FieldOfView": 40}, "Light": {"LightType": 2}}.items():
        holder = fbx.add("Model", kind, kind, parent=0, Lcl_Translation=(0, 0, 500))
        fbx.add("NodeAttribute", "", kind, parent=holder, **values)
    return fbx.text()
