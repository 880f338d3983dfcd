"""User-defined optimisers, and the reference loop that runs them."""
