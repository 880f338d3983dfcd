"""The status of an arm or interval, the cause of a failure, and its remedy."""
