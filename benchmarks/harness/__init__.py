"""What the renderer's benchmarks share: scenes, measures, and the peers."""
