"""A run from start to verdict, and what it stores."""
