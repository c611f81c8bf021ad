"""The scene compiler: from a World to the kernel's flat arrays, with the same bits on every CPU."""
