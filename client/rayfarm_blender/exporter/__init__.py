"""Turns Blender's evaluated scene into a rayfarm scene and its files.

`process` starts a background Blender, and needs no bpy. `script` is what that Blender runs.
Imports are relative, because Blender gives an installed add-on a package name of its own.
"""
