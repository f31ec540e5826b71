"""Ways to grade one output."""
