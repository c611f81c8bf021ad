"""Runs parsers in a subprocess with resource limits, and validates what they return."""
