"""The add-on: Render > Render on rayfarm.

`connection` and `farm_render` run on a thread of their own, and never use bpy. `render_window`
hands their pictures to Blender's render pipeline, which shows, composites and saves them.
"""
