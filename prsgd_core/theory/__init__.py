"""The stabilization threshold and Proposition 3.5."""
