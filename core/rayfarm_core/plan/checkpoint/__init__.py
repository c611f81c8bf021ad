"""A frame in progress on disk, kept so that a crash at any moment leaves it resumable."""
