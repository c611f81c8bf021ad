"""Materials, volumes, the world and the view transform.

A node tree is read into a graph (`node_trees`). Its shaders are reduced to a material whose fields
are still graphs (`closures`, `bsdfs`), and each field then becomes a constant, an expression of
images, or a texture that Cycles bakes (`textures`, `slot_baker`).
"""

from .meshes import shade_mesh, shade_without_mesh
from .view import export_view
from .volumes import export_volume
from .world import export_world

__all__ = ["export_view", "export_volume", "export_world", "shade_mesh", "shade_without_mesh"]
