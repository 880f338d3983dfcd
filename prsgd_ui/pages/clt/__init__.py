"""The page on the central limit theorem."""
