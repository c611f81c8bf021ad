"""Everything that touches Ray. Internal: programs use the `rayfarm` package."""
