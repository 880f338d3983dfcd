"""The introductory page: six animated charts, from the iterate to the corrected interval."""
