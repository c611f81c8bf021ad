"""Ways to carry light from the lamps to the film."""
