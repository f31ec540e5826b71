"""Search policies."""
