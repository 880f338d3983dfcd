"""Settings and helpers that several pages use."""
