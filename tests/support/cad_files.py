"""Small ZIP, 3MF and STEP files, written from their specifications."""

import io
import zipfile

CORE = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
MATERIALS = "http://schemas.microsoft.com/3dmanufacturing/material/2015/02"
_SCHEMAS = "http://schemas.openxmlformats.org/package/2006"
_RELATIONSHIP = "http://schemas.microsoft.com/3dmanufacturing/2013/01"
MODEL_PART = "3D/3dmodel.model"


def zip_bytes(files, compression=zipfile.ZIP_DEFLATED):
    """Pack {name or ZipInfo: text or bytes}. Equal files give equal bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name) if isinstance(name, str) else name
            archive.writestr(entry, content, compression)
    return stream.getvalue()


def wedge(id=1, attributes="", faces=("",) * 4):
    """A 3MF tetrahedron with edges of 10, 20 and 30 along X, Y and Z. `faces` are attributes."""
    corners = (0, 0, 0), (10, 0, 0), (0, 20, 0), (0, 0, 30)
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in corners)
    triangles = "".join(
        f'<triangle v1="{a}" v2="{b}" v3="{c}" {more}/>'
        for (a, b, c), more in zip([(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)], faces, strict=True)
    )
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>"
    return f'<object id="{id}" type="model" {attributes}>{mesh}</object>'


def three_mf(resources, build='<item objectid="1"/>', unit="millimeter", png=None, more=None):
    def relationship(target, kind):
        link = f'<Relationship Target="{target}" Id="r" Type="{_RELATIONSHIP}/{kind}"/>'
        return f'<Relationships xmlns="{_SCHEMAS}/relationships">{link}</Relationships>'

    types = {
        "rels": "application/vnd.openxmlformats-package.relationships+xml",
        "model": "application/vnd.ms-package.3dmanufacturing-3dmodel+xml",
        "png": "image/png",
    }
    defaults = "".join(f'<Default Extension="{a}" ContentType="{b}"/>' for a, b in types.items())
    files = {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/content-types">{defaults}</Types>',
        "_rels/.rels": relationship(f"/{MODEL_PART}", "3dmodel"),
        MODEL_PART: f'<?xml version="1.0"?><model unit="{unit}" xmlns="{CORE}"'
        f' xmlns:m="{MATERIALS}"><resources>{resources}</resources><build>{build}</build></model>',
    }
    if png:
        files["3D/_rels/3dmodel.model.rels"] = relationship("/3D/Textures/a.png", "3dtexture")
        files["3D/Textures/a.png"] = png
    return zip_bytes(files | (more or {}))


def painted_three_mf(png):
    """Four faces: a base material, vertex colours, a texture, and a texture over a colour."""
    coordinates = "".join(f'<m:tex2coord u="{u}" v="{v}"/>' for u, v in [(0, 0), (1, 0), (0, 0.5)])
    groups = f"""<basematerials id="2"><base name="clay" displaycolor="#FF8000"/>
<base name="ink" displaycolor="#0000FF"/></basematerials>
<m:colorgroup id="3"><m:color color="#FF0000"/><m:color color="#00FF0000"/></m:colorgroup>
<m:texture2d id="4" path="/3D/Textures/a.png" contenttype="image/png" tilestyleu="mirror"/>
<m:texture2dgroup id="5" texid="4">{coordinates}</m:texture2dgroup>
<m:multiproperties id="6" pids="2 5"><m:multi pindices="1 0"/><m:multi pindices="1 1"/>
</m:multiproperties>"""
    faces = (
        "",
        'pid="3" p1="0" p2="1" p3="1"',
        'pid="5" p1="0" p2="1" p3="2"',
        'pid="6" p1="0" p2="1" p3="1"',
    )
    both = '<component objectid="1"/><component objectid="1" transform="1 0 0 0 1 0 0 0 1 50 0 0"/>'
    pair = f'<object id="7" name="pair"><components>{both}</components></object>'
    resources = groups + wedge(1, 'name="wedge" pid="2" pindex="0"', faces) + pair
    return three_mf(resources, '<item objectid="7"/>', png=png)


class Step:
    """An AP214 file. `add` takes an entity's text, and returns a reference to the entity."""

    def __init__(self, prefix=".MILLI."):
        self._entities = []
        add = self.add
        units = [
            add(f"(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT({prefix},.METRE.))"),
            add("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))"),
            add("(NAMED_UNIT(*)SI_UNIT($,.STERADIAN.)SOLID_ANGLE_UNIT())"),
        ]
        self._context = add(
            f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({','.join(units)}))"
            "REPRESENTATION_CONTEXT('',''))"
        )
        application = add("APPLICATION_CONTEXT('automotive design')")
        self._product_context = add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
        self._design = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
        self._origin = self._placement(0, 0, 0)

    def add(self, entity):
        self._entities.append(entity)
        return f"#{len(self._entities)}"

    def _point(self, *xyz):
        return self.add("CARTESIAN_POINT('',({:.9E},{:.9E},{:.9E}))".format(*xyz))

    def _placement(self, *xyz):
        z, x = self.add("DIRECTION('',(0.,0.,1.))"), self.add("DIRECTION('',(1.,0.,0.))")
        return self.add(f"AXIS2_PLACEMENT_3D('',{self._point(*xyz)},{z},{x})")

    def product(self, name, solid=None):
        """Add a part, or without a solid an assembly. Return its definition and its shape."""
        add = self.add
        kind = "ADVANCED_BREP_SHAPE_REPRESENTATION" if solid else "SHAPE_REPRESENTATION"
        shape = add(f"{kind}('',({','.join(filter(None, [self._origin, solid]))}),{self._context})")
        product = add(f"PRODUCT('{name}','{name}','',({self._product_context}))")
        formation = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
        definition = add(f"PRODUCT_DEFINITION('design','',{formation},{self._design})")
        described = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        add(f"SHAPE_DEFINITION_REPRESENTATION({described},{shape})")
        return definition, shape

    def ball(self, name, radius, color=None):
        add = self.add
        pole = add(f"VERTEX_POINT('',{self._point(0, 0, -radius)})")
        loop = add(f"VERTEX_LOOP('',{pole})")
        bound = add(f"FACE_BOUND('',{loop},.T.)")
        surface = add(f"SPHERICAL_SURFACE('',{self._origin},{radius:.9E})")
        face = add(f"ADVANCED_FACE('',({bound}),{surface},.T.)")
        shell = add(f"CLOSED_SHELL('',({face}))")
        solid = add(f"MANIFOLD_SOLID_BREP('',{shell})")
        if color:
            style = add("COLOUR_RGB('',{:.3f},{:.3f},{:.3f})".format(*color))
            for wrapper in (
                "FILL_AREA_STYLE_COLOUR('',{})",
                "FILL_AREA_STYLE('',({}))",
                "SURFACE_STYLE_FILL_AREA({})",
                "SURFACE_SIDE_STYLE('',({}))",
                "SURFACE_STYLE_USAGE(.BOTH.,{})",
                "PRESENTATION_STYLE_ASSIGNMENT(({}))",
                f"STYLED_ITEM('color',({{}}),{solid})",
                f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',({{}}),{self._context})",
            ):
                style = add(wrapper.format(style))
        return self.product(name, solid)

    def place(self, assembly, member, *xyz):
        add = self.add
        usage = add(f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('1','','',{assembly[0]},{member[0]},$)")
        move = add(f"ITEM_DEFINED_TRANSFORMATION('','',{self._origin},{self._placement(*xyz)})")
        relation = add(
            f"(REPRESENTATION_RELATIONSHIP('','',{member[1]},{assembly[1]})"
            f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({move})"
            "SHAPE_REPRESENTATION_RELATIONSHIP())"
        )
        placement = add(f"PRODUCT_DEFINITION_SHAPE('','',{usage})")
        add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{placement})")

    def text(self):
        data = "".join(f"#{n}={entity};\n" for n, entity in enumerate(self._entities, 1))
        return (
            "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
            "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\n"
            f"ENDSEC;\nDATA;\n{data}ENDSEC;\nEND-ISO-10303-21;\n"
        )


def step_assembly():
    """A red ball of radius 10 mm, and one of 5 mm with no colour, 100 mm above it."""
    step = Step()
    stack = step.product("stack")
    step.place(stack, step.ball("red ball", 10, (1, 0, 0)), 0, 0, 0)
    step.place(stack, step.ball("plain ball", 5), 0, 0, 100)
    return step.text()
