"""The page that simulates the methods and intervals on an uploaded table."""
