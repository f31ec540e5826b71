"""Rows: reading, checking and splitting them."""
