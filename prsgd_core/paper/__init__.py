"""An and Huo's numerical study: its experiments, our results, and a scorecard that compares the two."""
