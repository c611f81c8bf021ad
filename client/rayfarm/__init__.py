"""Submit renders to a rayfarm, or render here."""
