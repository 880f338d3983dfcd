"""The page that shows the paper's figures and the scorecard."""
