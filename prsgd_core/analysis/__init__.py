"""Statistics derived from a `Result`: bias, the terms of the error, and the distance to the normal limit."""
