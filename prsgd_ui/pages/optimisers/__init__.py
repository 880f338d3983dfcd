"""The page on the classic optimisers: the bias that they leave, and two remedies for it."""
