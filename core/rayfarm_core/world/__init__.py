"""One frame of a scene, with its models opened and everything placed."""
