"""State shared by all sessions: the scheduler, the caches and the server's limits."""
