"""The page that compares the intervals that need no oracle."""
