"""The routing task of `apo.testing`, and the way to put it behind a loopback server."""

from apo import Message
from apo.testing.tickets import ODD, PLAIN, PROMPT, advise, grade, models, route, rows, rule, write

__all__ = ["ODD", "PLAIN", "PROMPT", "advise", "answer", "grade", "models", "on", "route", "rows", "rule", "write"]


def answer(body):
    """Both models, for a loopback server."""
    chat = tuple(Message(turn["role"], turn["content"]) for turn in body["messages"])
    return advise(chat) if "Reply in this form" in chat[0].content else route(chat)


def on(server):
    """The arguments that name a loopback server as the model."""
    return "model=server", f"model.url={server.url}", "model.name=test"
