"""The page that maps the (α, β) plane."""
