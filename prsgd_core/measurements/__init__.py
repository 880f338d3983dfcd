"""The arrays that a simulation records, and their summary tables."""
