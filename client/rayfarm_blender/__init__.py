"""What runs inside Blender. It imports only the standard library, bpy and Blender's NumPy."""
