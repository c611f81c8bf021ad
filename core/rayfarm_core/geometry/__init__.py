"""Triangle meshes and 4 x 4 matrices, shared by the importers and assembly."""
