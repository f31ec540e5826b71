"""For your own tests: a scripted model, and replies that an optimizer might give."""

from apo.testing.scripted import ScriptedModel, edits_reply, sent

__all__ = ["ScriptedModel", "edits_reply", "sent"]
