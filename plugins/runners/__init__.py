"""Ways to execute a prompt on an input."""
