"""The page on Proposition 3.5."""
