"""Triangle meshes and 4 x 4 matrices, as the importers and the assembly both use them."""
