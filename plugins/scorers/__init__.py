"""Ways to measure a prompt."""
