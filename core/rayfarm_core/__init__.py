"""The renderer. Internal: programs use the `rayfarm` package, whose names are kept stable."""

__version__ = "0.1.0"
