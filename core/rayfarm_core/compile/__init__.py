"""From a World to the flat, read-only arrays that the kernel sees. The same bits on every CPU."""
