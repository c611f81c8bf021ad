"""What assembly supplies for a scene that gives none: a camera, a studio light, a ground."""
