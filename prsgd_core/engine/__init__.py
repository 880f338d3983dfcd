"""The compiled loop that runs losses, methods and intervals together."""
