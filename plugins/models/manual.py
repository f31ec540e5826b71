"""A person with a chat window, or a coding agent, as the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from apo import Chat, Mailbox, Model, Plugins, Price, TextEngine, chat_of, chat_text, digest, hookimpl

if TYPE_CHECKING:
    from dspy.lm15 import Request


class Manual(Model):
    """Writes each request to a file and waits (exit 4) until `apo reply` gives the answer."""

    type = "manual"
    seeded = True

    name: str = "manual"
    """Who answers. Replies are cached under this name, so change it to be asked again."""

    @property
    def label(self) -> str:
        return "the manual model" if self.name == self.type else self.name

    def endpoint(self) -> str:
        return self.name

    def known_price(self) -> Price:
        return self.price or Price()

    def engine(self, run_dir: Path, concurrency: int) -> TextEngine:
        return _Desk(Mailbox(run_dir))


class _Desk(TextEngine):
    def __init__(self, mailbox: Mailbox) -> None:
        super().__init__(self._collect)
        self._mailbox = mailbox

    def expect(self, requests: "Sequence[Request]") -> None:
        """Post the whole batch in order, so that it can be answered at one sitting."""
        for request in requests:
            self._post(chat_of(request), request.config.seed or 0)

    def _collect(self, chat: Chat, sample: int) -> str:
        answer = self._mailbox.answer(self._post(chat, sample))
        if answer is None:
            raise self._mailbox.waiting()
        return answer

    def _post(self, chat: Chat, sample: int) -> Path:
        text = chat_text(chat) + "\n"
        return self._mailbox.post(digest([text, sample]), text)


@hookimpl
def apo_models() -> Plugins:
    return [Manual]
