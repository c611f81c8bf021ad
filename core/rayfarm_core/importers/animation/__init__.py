"""Poses an imported model: keyframed clips, skins and morph targets."""
