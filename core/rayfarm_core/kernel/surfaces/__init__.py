"""From a hit to a point that can be shaded."""
