"""Pages as files that need no server: the static site of `prsgd site`, and the report of `prsgd paper`."""
