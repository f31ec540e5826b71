"""What `apo init` writes."""
