"""From a prompt and rows to outcomes, scores and comparisons."""
