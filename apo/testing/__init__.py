"""For your own tests: a scripted model, a small task, and the check that every technique must pass."""

from apo.testing.conformance import PROMISES, check_technique
from apo.testing.scripted import ScriptedModel, edits_reply, sent

__all__ = ["PROMISES", "ScriptedModel", "check_technique", "edits_reply", "sent"]
