"""The guiding field: where light comes from, as learnt for each region of the scene."""
