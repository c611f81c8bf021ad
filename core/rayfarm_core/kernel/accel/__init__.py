"""Find what rays hit."""
