"""The numba code. It sees flat arrays and nothing else; docs/kernel.md has the rules it follows."""
