# ruff: noqa: F821
"""Scenes to compare with Cycles. This runs in Blender, after blender_nodes.py."""

import itertools
import math


def studio(*materials, kind="uv_sphere", columns=6):
    """Stand an object of each material in rows before a grey wall, under a soft box and a sky."""
    rows, objects = math.ceil(len(materials) / columns), []
    scene.render.resolution_x, scene.render.resolution_y = 32 * columns, 32 * rows
    for index, each in enumerate(materials):
        row, column = divmod(index, columns)
        place = 2.4 * (column - (columns - 1) / 2), 0, 2.4 * ((rows - 1) / 2 - row)
        made = material(each, name=f"Sample {index}") if isinstance(each, dict) else each
        objects.append(obj := primitive(kind, made, location=place))
        if kind == "plane":
            obj.rotation_euler.x = math.pi / 2
        elif kind == "cube":
            obj.rotation_euler, obj.scale = (0.4, 0, 0.5), (0.7, 0.7, 0.7)
        else:
            obj.data.shade_smooth()
    tiles = node("TexChecker", Color1=0.5, Color2=0.2, Scale=50)
    wall = material(diffuse(tiles), name="Wall")
    primitive("plane", wall, size=40, location=(0, 1.5, 0), rotation=(math.pi / 2, 0, 0))
    camera((0, -25, 0), (0, 0, 0), lens=36 * 25 / (2.4 * columns), sensor_fit="HORIZONTAL")
    light("AREA", (-8, -10, 10), energy=2500, size=8)
    sky((0.3, 0.35, 0.45))
    scene.cycles.sample_clamp_indirect = scene.cycles.blur_glossy = 0
    scene.cycles.diffuse_bounces = scene.cycles.glossy_bounces = scene.cycles.volume_bounces = 12
    return objects


RED, BLUE, GOLD = (0.7, 0.1, 0.08), (0.05, 0.15, 0.6), (0.9, 0.65, 0.25)


def principled_layers():
    studio(
        *(principled(Base_Color=RED, Roughness=each) for each in (0.1, 0.5, 1)),
        *(principled(Base_Color=GOLD, Metallic=1, Roughness=each) for each in (0.15, 0.6)),
        principled(Base_Color=BLUE, Metallic=0.5, Roughness=0.3),
        principled(Base_Color=BLUE, Specular_IOR_Level=0),
        principled(Base_Color=BLUE, Specular_IOR_Level=1, Specular_Tint=GOLD, Roughness=0.3),
        principled(Base_Color=RED, Coat_Weight=1),
        principled(Base_Color=0.8, Coat_Weight=1, Coat_Tint=GOLD),
        principled(Base_Color=BLUE, Sheen_Weight=1, Sheen_Roughness=0.5),
        principled(Base_Color=RED, Alpha=0.4),
        principled(Base_Color=0.8, Metallic=1, Roughness=0.4, Anisotropic=0.9),
        principled(Metallic=1, Roughness=0.4, Anisotropic=0.9, Anisotropic_Rotation=0.125),
        principled(Base_Color=0.02, Roughness=0.2, Thin_Film_Thickness=350, Thin_Film_IOR=1.8),
        principled(Base_Color=0.1, Emission_Color=GOLD, Emission_Strength=0.7),
        principled(Base_Color=0.02, IOR=2.2, Roughness=0.25),
        principled(Base_Color=0.02, Sheen_Weight=1, Sheen_Roughness=0.2),
    )
    bpy.data.objects["Sphere.016"].data.materials[0] = None


def glass():
    clear = {"Transmission_Weight": 1, "Roughness": 0}
    wine = node("VolumeAbsorption", Color=RED, Density=1)
    fresnel = node("Fresnel", IOR=1.5)
    studio(
        principled(Base_Color=1, **clear),
        principled(Base_Color=GOLD, IOR=1.33, **clear),
        principled(Base_Color=1, Transmission_Weight=1, Roughness=0.4),
        principled(Base_Color=RED, Transmission_Weight=0.5, Roughness=0.1),
        material(principled(Base_Color=1, **clear), wine),
        node("BsdfGlass", Color=(0.6, 0.9, 0.7), Roughness=0),
        node("BsdfGlass", Roughness=0.3),
        node("BsdfRefraction", Roughness=0.1),
        mixed(fresnel, node("BsdfRefraction"), glossy(1, 0)),
        node("BsdfTransparent", Color=GOLD),
        mixed(0.2, node("BsdfTransparent"), glossy(1, 0)),
        mixed(node("LightPath", "Is Shadow Ray"), diffuse(RED), node("BsdfTransparent")),
    )


def mixed_shaders():
    group = bpy.data.node_groups.new("Paint", "ShaderNodeTree")
    group.interface.new_socket("Color", socket_type="NodeSocketColor")
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    inner = mixed(0.2, diffuse(node("NodeGroupInput")), glossy(0.9, 0.2))
    connect(group, group.nodes.new("NodeGroupOutput").inputs[0], inner)
    muted = node("Invert", Color=node("RGB"), mute=True)
    glow = node("Emission", Color=node("Blackbody", Temperature=2500), Strength=0.5)
    studio(
        diffuse(RED),
        glossy(GOLD, 0),
        glossy(GOLD, 0.7, distribution="GGX"),
        glossy(0.8, 0.35, Anisotropy=0.6),
        node("BsdfTranslucent", Color=GOLD),
        glow,
        mixed(0.3, diffuse(BLUE), glossy(0.9, 0.2)),
        mixed(node("Fresnel", IOR=1.6), diffuse(RED), glossy(1, 0.1)),
        mixed(node("LayerWeight", "Facing"), diffuse(BLUE), diffuse(GOLD)),
        mixed(node("TexChecker", "Fac", Scale=3), diffuse(RED), glossy(0.8, 0.3)),
        node("AddShader", inputs=[diffuse((0.1, 0.4, 0.1)), glossy(0.2, 0.3)]),
        node("AddShader", inputs=[diffuse(0.3), node("BsdfTranslucent", Color=(0.3, 0.5, 0))]),
        node("AddShader", inputs=[diffuse(BLUE), glow]),
        node("AddShader", inputs=[node("BsdfTransparent"), node("Emission", Strength=0.1)]),
        mixed(0.5, node("BsdfTransparent"), glow),
        node("Group", node_tree=group, Color=node("NodeReroute", inputs=[node("RGB")])),
        diffuse(muted),
        diffuse(node("HueSaturation", Color=RED, Hue=node("ObjectInfo", "Random"))),
    )


def image_chains():
    colors = picture("colors.png", tartan)
    data = picture("data.png", tartan, color_space="Non-Color")
    leaf = picture("leaf.png", lambda u, v: (*tartan(u, v), np.hypot(u - 0.5, v - 0.5) < 0.4))
    packed = picture("packed.png", lambda u, v: tartan(v, u))
    packed.pack()
    Path("packed.png").unlink()
    generated = assign(bpy.data.images.new("grid", 64, 64), generated_type="COLOR_GRID")
    for number in 1001, 1002:
        tiles = picture(f"tile.{number}.png", lambda u, v, n=number: (n % 2, v, 0.3))
    tiles.source = "TILED"
    tiles.reload()

    def image(source=colors, out="Color", **fields):
        return node("TexImage", out, image=source, **fields)

    def bend(made):
        made.mapping.curves[3].points.new(0.4, 0.7)
        made.mapping.update()

    cut, turn = image(leaf), {"Rotation": (0, 0, 0.5), "Scale": (2, 3, 1), "Location": (0.2, 0, 0)}
    small = mapped(Scale=(2, 2, 2), Location=(-0.5, -0.5, 0))
    studio(
        *(diffuse(image(each)) for each in (colors, data, packed, generated, leaf)),
        principled(Base_Color=cut, Alpha=output(cut, "Alpha")),
        diffuse(image(Vector=mapped(**turn))),
        diffuse(image(Vector=mapped(vector_type="TEXTURE", **turn))),
        *(diffuse(image(Vector=small, extension=e)) for e in ("CLIP", "EXTEND", "MIRROR")),
        diffuse(image(tiles, Vector=mapped(Scale=(2, 1, 1)))),
        diffuse(image(Vector=mapped("Generated", Scale=(2, 1, 1)))),
        diffuse(image(Vector=mapped("Object"), projection="BOX")),
        diffuse(node("HueSaturation", Hue=0.3, Color=image(Vector=mapped(Scale=(2, 2, 2))))),
        diffuse(node("RGBCurve", Color=image(), bend=bend)),
        diffuse(ramp(image(), (0.2, BLUE), (0.6, GOLD))),
        diffuse(blended("MIX", node("TexNoise"), image(), image(packed))),
        diffuse(blended("OVERLAY", 1, image(), node("TexVoronoi", "Color"))),
        principled(Metallic=1, Roughness=node("SeparateColor", "Green", Color=image(data))),
        diffuse(calculated("MULTIPLY", node("Invert", Color=image()), 0.8)),
        node("Emission", Color=image(), Strength=1.5),
        diffuse(blended("MULTIPLY", 0.7, image(), GOLD)),
        diffuse(image(picture("hdr.exr", tartan))),
        kind="plane",
    )


def procedural_textures():
    def marble(vector):
        return diffuse(ramp(node("TexNoise", Scale=2, Vector=vector), (0.4, BLUE), (0.6, GOLD)))

    objects = studio(
        *(marble(node("TexCoord", each)) for each in ("Generated", "Object", "UV")),
        marble(node("NewGeometry", "Position")),
        diffuse(node("TexVoronoi", "Color")),
        diffuse(node("TexBrick", Color1=RED, Scale=2)),
        diffuse(node("TexMagic", Scale=2)),
        principled(Metallic=1, Roughness=node("TexWave", "Fac", Scale=1)),
        node("Emission", Color=node("TexGradient"), Strength=2),
        principled(Base_Color=RED, Alpha=calculated("GREATER_THAN", node("TexNoise"), 0.5)),
        diffuse(node("VertexColor")),
        diffuse(node("Gamma", Color=node("Attribute", attribute_name="Paint"), Gamma=2)),
        kind="monkey",
    )
    for obj in objects[:2]:
        obj.data.uv_layers.remove(obj.data.uv_layers[0])
    for obj in objects[-2:]:
        layer = obj.data.color_attributes.new("Paint", "FLOAT_COLOR", "POINT")
        obj.data.color_attributes.default_color_name = "Paint"
        for item, vertex in zip(layer.data, obj.data.vertices, strict=True):
            item.color = (*np.clip(np.array(vertex.co) * 0.5 + 0.5, 0, 1), 1)
    objects[4].data.materials.append(material(marble(node("TexCoord", "Object"))))
    for face in objects[4].data.polygons:
        face.material_index = face.center.x > 0
    objects[0].modifiers.new("Twist", "SIMPLE_DEFORM").angle = 1.5


def bumps():
    def dents(u, v):
        return [0.5 + 0.25 * (np.sin(u * 8 * math.pi) + np.sin(v * 6 * math.pi))] * 3

    def slopes(u, v):
        x, y = 0.5 * np.sin(u * 8 * math.pi), 0.5 * np.sin(v * 6 * math.pi)
        return 0.5 + x / 2, 0.5 + y / 2, 0.5 + np.sqrt(1 - x * x - y * y) / 2

    heights = node("TexImage", image=picture("heights.png", dents, color_space="Non-Color"))
    normals = node("TexImage", image=picture("normals.png", slopes, color_space="Non-Color"))
    flipped = node("VectorMath", operation="MULTIPLY_ADD", inputs=[normals, (1, -1, 1), (0, 1, 0)])
    noise, mapped_normal = node("TexNoise", Scale=3, Detail=0), node("NormalMap", Color=normals)

    def bumped(height, **inputs):
        return diffuse(0.7, Normal=node("Bump", Height=height, **inputs))

    def displaced(height, method):
        offset = node("Displacement", Height=height, Scale=0.3)
        return material(diffuse(0.7), None, offset, displacement_method=method)

    studio(
        principled(Base_Color=RED, Normal=mapped_normal),
        diffuse(0.7, Normal=node("NormalMap", Color=normals, Strength=0.5)),
        diffuse(0.7, Normal=node("NormalMap", Color=flipped)),
        bumped(heights, Distance=0.2),
        bumped(heights, Distance=1, Strength=0.3, invert=True),
        bumped(heights, Distance=0.1, Normal=mapped_normal),
        bumped(noise, Distance=0.5),
        bumped(noise, Distance=1, Strength=0.4),
        displaced(heights, "BUMP"),
        *(displaced(noise, method) for method in ("BUMP", "DISPLACEMENT", "BOTH")),
    )


def bumps_without_correction():
    """Cycles' Bump Map Correction darkens tilted diffuse surfaces, and rayfarm has none."""
    bumps()
    for each in bpy.data.materials:
        each.cycles.use_bump_map_correction = False


def stretched_objects():
    """Without uvs, or with modifiers that move the texture coordinates."""
    noise = node("TexNoise", Scale=2, Detail=0, Vector=node("TexCoord", "Object"))
    dented = diffuse(0.7, Normal=node("Bump", Height=noise, Distance=0.3))
    marbled = diffuse(ramp(node("TexNoise", Scale=3), (0.4, BLUE), (0.6, GOLD)))
    checked = diffuse(node("TexChecker", Color1=RED, Scale=3))
    speckled = diffuse(ramp(node("NewGeometry", "Random Per Island"), (0, RED), (1, BLUE)))
    objects = studio(
        *[dented] * 3, marbled, marbled, checked, checked, speckled, kind="cube", columns=4
    )
    for obj in objects:
        obj.data.uv_layers.remove(obj.data.uv_layers[0])
    objects[1].scale, objects[2].scale = (1, 0.05, 0.5), (-0.7, 0.7, 0.7)
    for obj in objects[3], objects[5]:
        obj.modifiers.new("Row", "ARRAY").relative_offset_displace = 1.2, 0, 0
        obj.scale, obj.location.x = (0.35, 0.6, 0.6), obj.location.x - 0.4
    for obj in objects[4], objects[6]:
        obj.modifiers.new("Smooth", "SUBSURF")
        obj.scale = 1.2, 1.2, 1.2
    for axis in 0, 2:
        offset = np.eye(3)[axis] * 1.1
        assign(objects[7].modifiers.new("Row", "ARRAY"), count=20, relative_offset_displace=offset)
    assign(objects[7], scale=(0.04,) * 3, location=objects[7].location - Vector((0.8, 0, 0.8)))


def large_floor(surface=lambda color, **inputs: principled(Base_Color=color, **inputs)):
    place = node("TexCoord", "Object")
    bricks = node("TexBrick", Vector=place, Color1=RED, Color2=GOLD, Scale=1, Mortar_Size=0.03)
    relief = node("Bump", Height=node("TexNoise", Vector=place, Scale=2, Detail=0), Distance=0.1)
    primitive("plane", material(surface(bricks, Normal=relief)), size=100)
    scene.render.resolution_x, scene.render.resolution_y = 96, 64
    camera((0, -4, 2.5), (0, 0, 0))
    light("SUN", energy=3)
    sky((0.2, 0.2, 0.3))


def large_matte_floor():
    large_floor(diffuse)


def subsurface():
    def wax(scale, color=(0.9, 0.6, 0.4), **inputs):
        return principled(Base_Color=color, Subsurface_Weight=1, Subsurface_Scale=scale, **inputs)

    studio(
        *(wax(scale) for scale in (0.1, 0.5, 2)),
        wax(1, 0.8, Subsurface_Radius=(1, 1, 1)),
        wax(1, (0.2, 0.6, 0.3), Subsurface_Radius=(1, 1, 1)),
        principled(Base_Color=GOLD, Subsurface_Weight=0.5, Subsurface_Scale=1),
        *(wax(0.5, subsurface_method=each) for each in ("BURLEY", "RANDOM_WALK_SKIN")),
        node("SubsurfaceScattering", Color=GOLD, Scale=1),
        columns=3,
    )


def shader_volumes():
    cloud = ramp(node("TexNoise", Scale=3), (0.45, (0, 0, 0)), (0.6, (1, 1, 1)))
    absorbing = node("VolumeAbsorption", Color=GOLD, Density=2)
    volumes = [
        absorbing,
        node("VolumeScatter", Color=BLUE, Density=2, Anisotropy=0.5),
        node("AddShader", inputs=[absorbing, node("VolumeScatter", Density=1)]),
        node("VolumePrincipled", Color=0.7, Absorption_Color=RED, Density=2),
        node("VolumePrincipled", Density=0, Emission_Color=GOLD, Emission_Strength=0.4),
        node("VolumePrincipled", Density=0.5, Blackbody_Intensity=1, Temperature=2000),
        node("VolumePrincipled", Color=0.8, Density=calculated("MULTIPLY", cloud, 4)),
        node("Emission", Color=GOLD, Strength=node("TexGradient", "Fac")),
    ]
    studio(*(material(None, each) for each in volumes), kind="cube", columns=4)


def write_vdb(path, shift=0.0):
    """A lumpy cloud, with a different extent along each axis."""
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    openvdb = __import__("openvdb" if bpy.app.version >= (4, 4) else "pyopenvdb")
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in (40, 24, 32)), indexing="ij")
    density = np.maximum(1 - np.sqrt(x * x + y * y + z * z), 0) * (
        1 + np.sin(5 * x + 3 * z + shift)
    )
    grid = assign(openvdb.FloatGrid(), name="density")
    grid.copyFromArray((density * 4).astype("f4"), ijk=(-20, -12, -16))
    grid.transform = openvdb.createLinearTransform(voxelSize=0.06)
    openvdb.write(str(path), grids=[grid])


def openvdb_clouds():
    write_vdb("cloud.vdb")
    density = calculated("MULTIPLY", node("VolumeInfo", "Density"), 3)
    wisps = ramp(node("TexNoise", Scale=2, Detail=0), (0.45, (0, 0, 0)), (0.55, (1, 1, 1)))
    shaders = (
        None,
        node("VolumePrincipled", Color=GOLD, Density=2),
        node("VolumeScatter", Density=density),
        node("VolumePrincipled", Color=BLUE, Density=calculated("MULTIPLY", wisps, 6)),
    )
    for obj, each in zip(studio(*[matte(0, 0, 0)] * 4, columns=4), shaders, strict=True):
        data = assign(bpy.data.volumes.new("Cloud"), filepath=str(Path("cloud.vdb").absolute()))
        if each:
            data.materials.append(material(None, each))
        add("Cloud", data, obj.location, rotation_euler=(0, 0.4, 0.3), scale=(1.3, 1.3, 1.3))
        bpy.data.objects.remove(obj)


def outdoors(surface):
    scene.render.resolution_x, scene.render.resolution_y = 96, 64
    primitive("plane", matte(0.4, 0.4, 0.4), size=12)
    primitive("monkey", matte(0.7, 0.5, 0.3), location=(-1.2, 0, 1))
    ball = primitive("uv_sphere", material(glossy(0.9, 0.3)), location=(1.3, 0, 1))
    ball.data.shade_smooth()
    camera((0, -6, 1.8), (0, 0, 1.2), lens=32)
    scene.cycles.sample_clamp_indirect = scene.cycles.blur_glossy = 0
    world(surface)


def sun_and_sky():
    daylight = node("TexSky", sun_elevation=0.5, sun_rotation=2.2)
    outdoors(node("Background", Color=daylight, Strength=0.03))


def environment_image(color=lambda image: image):
    def light_probe(u, v):
        lamp = 300 * (np.hypot(2 * (u - 0.8), v - 0.7) < 0.03)
        return [each * 0.6 + lamp for each in tartan(u, v)]

    image = picture("probe.exr", light_probe, (256, 128))
    turned = node("TexEnvironment", image=image, Vector=mapped("Generated", Rotation=(0, 0, 0.7)))
    outdoors(node("Background", Color=color(turned), Strength=0.7))


def graded_environment():
    environment_image(lambda image: node("HueSaturation", Color=image, Saturation=0.4))


def gradient_world():
    height = node("SeparateXYZ", "Z", Vector=node("TexCoord", "Generated"))
    light_source = node("Background", Color=ramp(height, (0, GOLD), (0.6, BLUE)), Strength=1.5)
    outdoors(mixed(node("LightPath", "Is Camera Ray"), light_source, node("Background", Color=0.1)))


def _lathe(name, profile, surface, volume=None):
    mesh = bpy.data.meshes.new(name)
    edges = list(itertools.pairwise(range(len(profile))))
    mesh.from_pydata([(x, 0, z) for x, z in profile], edges, [])
    mesh.materials.append(material(surface, volume, name=name))
    obj = add(name, mesh, (-0.4, -0.6, 0.002))
    spin = obj.modifiers.new("Spin", "SCREW")
    assign(spin, render_steps=48, use_merge_vertices=True, use_normal_flip=True)
    obj.modifiers.new("Crease", "EDGE_SPLIT")


def still_life():
    """Baked marble, wine in a glass, wax, two moving boxes, and a lens, at Blender's defaults."""
    primitive("plane", material(principled(Base_Color=(0.35, 0.33, 0.3)), name="Floor"), size=14)
    noise = node("TexNoise", Scale=5)
    veins = ramp(noise, (0.4, (0.02, 0.1, 0.4)), (0.6, (0.8, 0.35, 0.05)))
    relief = node("Bump", Height=noise, Distance=0.1)
    marble = material(principled(Base_Color=veins, Roughness=0.35, Normal=relief), name="Marble")
    primitive("uv_sphere", marble, radius=0.5, location=(-1.5, 0, 0.5)).data.shade_smooth()

    clear = {"Base_Color": 1, "Roughness": 0, "Transmission_Weight": 1}
    tumbler = (0, 0), (0.3, 0), (0.36, 1.1), (0.33, 1.1), (0.275, 0.1), (0, 0.1)
    _lathe("Glass", tumbler, principled(**clear))
    wine = principled(IOR=1.33, **clear), node("VolumeAbsorption", Color=(0.9, 0.1, 0.1), Density=5)
    _lathe("Wine", ((0, 0.09), (0.285, 0.09), (0.318, 0.7), (0, 0.7)), *wine)

    soft = {"Subsurface_Weight": 1, "Subsurface_Scale": 0.3, "Roughness": 0.4}
    wax = material(principled(Base_Color=(0.9, 0.55, 0.4), **soft), name="Wax")
    monkey = primitive("monkey", wax, size=1, location=(0.7, 0, 0.5))
    monkey.data.shade_smooth()
    monkey.modifiers.new("Smooth", "SUBSURF")
    red = material(principled(Base_Color=(0.7, 0.02, 0.02)), name="Red")
    for start, end in ((1.2, 1.5, 0.25), (3.2, 1.5, 0.25)), ((-1.4, 3, 0.25), (-1.4, 3, 1.2)):
        animate(primitive("cube", red, size=0.5), "location", {-1: start, 3: end})

    target = 0, 0, 0.4
    light("AREA", (-3, -3, 3.5), target, energy=250, color=(1, 0.9, 0.8), size=2)
    light("AREA", (2, 3, 2.5), target, energy=200, color=(0.6, 0.7, 1), size=2)
    light("SUN", (4, -2, 5), target, energy=1.5, angle=math.radians(8))
    forest = bpy.data.images.load(bpy.context.preferences.studio_lights["forest.exr"].path)
    world(node("Background", Color=node("TexEnvironment", image=forest), Strength=0.5))
    lens = camera((0, -6, 1.4), (0, 0, 1.4), lens=45, shift_x=0.04, shift_y=-0.12).data
    assign(lens.dof, use_dof=True, focus_distance=5.6, aperture_fstop=0.4)
    assign(scene.render, resolution_x=320, resolution_y=180, use_motion_blur=True)
    scene.view_settings.view_transform = "AgX"
