"""Accumulate samples, develop them into a picture, and encode it."""
