"""Light transport. `path`, `light_tracing` and `photon` each have an entry point of their own."""
