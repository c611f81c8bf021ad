"""The API, the scheduler and the stores. Internal: programs use the `rayfarm` package."""
