"""`Result` and its HTML representation."""
