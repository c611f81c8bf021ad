"""Random numbers with an address, and the shapes that they are warped to."""
