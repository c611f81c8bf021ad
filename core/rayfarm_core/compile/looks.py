"""The tables of looks and of textures. A material's fields are packed by their names."""

from typing import Any

import numpy as np

from rayfarm_core.assembly.world import Shader, World
from rayfarm_core.kernel.integrators.wave import DROPPED, EMITTERS
from rayfarm_core.kernel.materials import KINDS
from rayfarm_core.kernel.math.memory import aligned_zeros
from rayfarm_core.kernel.surfaces import looks, textures
from rayfarm_core.scene import Texture

from .albedos import tables_for
from .struct import Array, KernelStruct

_WRAPS = {"repeat": textures.REPEAT, "clamp": textures.CLAMP, "mirror": textures.MIRROR}
_TINTED = "color", "base_color", "diffuse", "transmittance"  # What vertex colours multiply.


def _word(dtype: np.dtype[Any], *path: str) -> int:
    """Where a field lies in a struct, or in a struct within it."""
    field, offset = dtype.fields[path[0]][:2]  # type: ignore[index]
    return offset // 4 + (_word(field, *path[1:]) if path[1:] else 0)


def _turn(across: Array, up: Array) -> Array:
    """The transpose of a texture's matrix, less its scale, so that tiling leaves slopes alone."""
    lengths = np.maximum(np.sqrt(across * across + up * up), 1e-30)
    return np.column_stack([across / lengths, up / lengths])[:2].ravel()


class LookTable:
    def __init__(self, world: World) -> None:
        self._images = world.images
        self._rows = dict.fromkeys((placement.shader for placement in world.instance_sets), 0)
        self.table = aligned_zeros(len(self._rows) + 1, looks.LOOK)
        self._textures: list[tuple[Texture, dict[str, Any]]] = []
        translucent = {
            p.shader
            for p in world.instance_sets
            if p.shader.vertex_colors and p.mesh and p.mesh.colors is not None
            if (p.mesh.colors[:, 3] < 1).any()
        }
        for index, look in enumerate(self._rows):
            self._rows[look] = index
            self._pack(look, self.table[index], look in translucent)
        self._flags = self.table["header"]["flags"].tolist()

    def row(self, look: Shader) -> int:
        return self._rows[look]

    def flags(self, look: Shader) -> int:
        return self._flags[self._rows[look]]

    def is_lamp(self, look: Shader) -> bool:
        return self.flags(look) & (looks.GLOWS | looks.UNLIT) == looks.GLOWS

    def has_holes(self, look: Shader) -> bool:
        return bool(self.flags(look) & looks.CUT_OUT)

    def is_uneven(self, look: Shader) -> bool:
        return isinstance(look.emission, Texture) or self.has_holes(look)

    def finish(self, scene: KernelStruct, scale: float) -> None:
        self.table["absorption"] = np.minimum(self.table["absorption"].astype(float) / scale, 1e30)
        table = np.zeros(len(self._textures), textures.TEXTURE)
        for row, (texture, use) in zip(table, self._textures, strict=True):
            texels = np.ascontiguousarray(self._images[texture.file].texels)
            across, up = np.array(texture.uv_matrix())
            row["texels"], row["matrix"] = scene.keep(texels), [*across, *((0, 0, 1) - up)]
            row["turn"] = _turn(across, up)
            row["height"], row["width"], row["channel_bytes"] = *texels.shape[:2], texels.itemsize
            row["wrap"], row["uv_set"] = [_WRAPS[wrap] for wrap in texture.wrap], texture.uv_set
            row["is_nearest"], row["channel"] = texture.filter == "nearest", use["channel"]
            row["is_srgb"], row["target_word"] = (
                use["is_color"] and texels.itemsize < 4,
                use["word"],
            )
        kinds = {look.material.type for look in self._rows}
        scene.set(looks=self.table, textures=table, is_all_diffuse=kinds <= {"diffuse"})
        scene.set(has_absorption=self.table["absorption"].any())
        if "principled" in kinds:
            tables, starts = tables_for([look.material for look in self._rows])
            self.table["loss_table"][:-1] = starts
            scene.set(albedos=tables)

    def _texture(self, texture: Texture, word: int, channel: str | None, is_color: bool) -> int:
        """Add a texture that multiplies one word by a channel, or gives a colour or a normal."""
        whole = textures.ALL_COLORS if is_color else textures.NORMAL
        index = "rgba".index(texture.channel or channel) if channel else whole
        self._textures.append((texture, {"word": word, "channel": index, "is_color": is_color}))
        return len(self._textures) - 1

    def _value(self, value: Any, word: int, *, is_color: bool) -> Any:
        if not isinstance(value, Texture):
            return value
        self._texture(value, word, None if is_color else "r", is_color)
        return value.scale if is_color else value.scale[0]

    def _pack(self, look: Shader, row: Array, has_vertex_alpha: bool) -> None:
        material: Any = look.material
        header, is_unlit = row["header"], material.type == "unlit"
        flags = self._pack_opacity(material, row, has_vertex_alpha)
        row["first_texture"], row["tinted_word"], row["emission_texture"] = (
            len(self._textures),
            -1,
            -1,
        )

        emission, word = (
            material.color if is_unlit else look.emission,
            _word(looks.LOOK, "header", "emission"),
        )
        if isinstance(emission, Texture):
            row["emission_texture"] = len(self._textures)
        header["emission"] = self._value(emission, word, is_color=True)
        if header["emission"].any():
            flags |= looks.GLOWS | looks.GLOWS_BEHIND * (look.emits_both_sides or is_unlit)
        if is_unlit:  # It scatters as black does.
            header["ior"], row["tinted_word"] = 1, word if look.vertex_colors else -1
            flags |= looks.UNLIT
        else:
            flags |= self._pack_material(look, row) | self._pack_bumps(material, row)

        row["texture_count"] = len(self._textures) - row["first_texture"]
        flags |= looks.PAINTED * bool(row["texture_count"] or row["tinted_word"] >= 0)
        header["flags"] = flags | looks.CATCHES_SHADOWS * look.shadow_catcher
        row["buckets"] = EMITTERS if flags & looks.GLOWS else (header["kind"], DROPPED)

    def _pack_material(self, look: Shader, row: Array) -> int:
        material, header = look.material, row["header"]
        kind, first_word = KINDS[material.type], _word(looks.LOOK, "parameters")
        values = row["parameters"][: kind.parameters.itemsize // 4].view(kind.parameters)[0]
        for name in kind.parameters.names or ():
            word = first_word + _word(kind.parameters, name)
            values[name] = self._value(
                getattr(material, name), word, is_color=bool(kind.parameters[name].shape)
            )
            if look.vertex_colors and name in _TINTED:
                row["tinted_word"] = word
        traits = kind.traits(values)
        header["kind"], header["ior"] = list(KINDS).index(material.type), traits.ior
        header["specular_chance"] = traits.specular_chance
        if not getattr(material, "thin_walled", False):
            row["absorption"] = getattr(material, "absorption", 0)
        flags = looks.SMOOTH * bool(traits.smooth) | looks.TRANSMITS * bool(traits.transmits)
        return flags | looks.MATTE * bool(traits.matte)

    def _pack_bumps(self, material: Any, row: Array) -> int:
        flags = 0
        for name, prefix in ("clearcoat_normal", "coat_"), ("normal", ""):
            if texture := getattr(material, name, None):
                self._texture(texture, _word(looks.LOOK, "bumps", f"{prefix}normal"), None, False)
                row["bumps"][f"{prefix}normal"], row["bumps"][f"{prefix}strength"] = (
                    1,
                    texture.scale[0],
                )
                row["bump_uv_set"], flags = texture.uv_set, looks.BUMPY
        return flags

    def _pack_opacity(self, material: Any, row: Array, has_vertex_alpha: bool) -> int:
        opacity, cutoff = getattr(material, "opacity", 1.0), getattr(material, "alpha_cutoff", None)
        row["alpha_cutoff"], row["opacity_texture"] = -1 if cutoff is None else cutoff, -1
        if isinstance(opacity, Texture):
            row["opacity_texture"] = self._texture(opacity, 0, "a", False)
        row["header"]["opacity"] = opacity.scale[0] if isinstance(opacity, Texture) else opacity
        varies = isinstance(opacity, Texture) or (has_vertex_alpha and hasattr(material, "opacity"))
        return looks.CUT_OUT * bool(cutoff != 0 and (varies or row["header"]["opacity"] < 1))
