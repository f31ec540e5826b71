"""`apo eval`, which differs from `optimize` in its plan alone."""

from apo.commands.optimize import main

__all__ = ["main"]
