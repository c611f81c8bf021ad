"""The shader record, image lookup, and the evaluation of a material's textured inputs."""
