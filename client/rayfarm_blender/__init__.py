"""What runs inside Blender. It imports only the standard library, bpy and Blender's NumPy.

This folder is the root of the add-on's ZIP. The command line and the server import it too, so bpy
is imported only when Blender calls `register`.
"""


def register() -> None:
    from .addon import registration

    registration.register()


def unregister() -> None:
    from .addon import registration

    registration.unregister()
