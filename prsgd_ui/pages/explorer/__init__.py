"""The home page: one arm against its baseline, along n and along β."""
