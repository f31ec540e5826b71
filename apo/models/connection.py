"""One model, reached through `dspy.LM`. DSPy's client is loaded at the first call that is really sent."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apo.errors import ApoError, ModelError
from apo.files import digest
from apo.models.chat import Chat, Reply, Transient
from apo.models.model import Model

if TYPE_CHECKING:
    from dspy.lm15 import Request

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.S)


class Connection:
    def __init__(self, model: Model, run_dir: Path, concurrency: int) -> None:
        self.name = digest([model.type, model.endpoint(), model.params])
        """Tells this model's replies from any other's."""
        self.price = model.known_price()
        self._model, self._run_dir, self._concurrency = model, run_dir, concurrency
        self._lock = threading.Lock()
        self._lm: Any = None

    def expect(self, batch: Sequence[tuple[Chat, str, int | None]]) -> None:
        """Is told the arguments of the `send`s to come, on the main thread."""
        if expect := getattr(self._connect().engine, "expect", None):
            expect([self._request(*arguments) for arguments in batch])

    def send(self, chat: Chat, sample: str, output_limit: int | None) -> Reply:
        """One attempt. `output_limit` applies if the user's own params set none."""
        import dspy

        try:
            with dspy.context(disable_history=True):
                response = self._connect()(self._request(chat, sample, output_limit))
        except dspy.ContextWindowExceededError as error:
            return Reply(fault=str(error), too_long=True)
        except dspy.LMError as error:
            if isinstance(error.__cause__, ApoError):
                raise error.__cause__ from None
            if dspy.is_retryable_lm_error(error):
                raise Transient(str(error)) from None
            raise ModelError(f"{self._model.label}: {error}") from None
        tokens = response.usage.input_tokens or 0, response.usage.output_tokens or 0
        dollars = self.price.of(*tokens) if self.price else 0.0
        return Reply(_THINKING.sub("", response.text or ""), response.finish_reason == "length", *tokens, dollars)

    def close(self) -> None:
        if self._lm and (close := getattr(self._lm.engine, "close", None)):
            close()

    def _connect(self) -> Any:
        import dspy

        with self._lock:
            if self._lm is None:
                engine = self._model.engine(self._run_dir, self._concurrency)
                self._lm = dspy.LM("model", engine=engine, cache=False, num_retries=0)
        return self._lm

    def _request(self, chat: Chat, sample: str, output_limit: int | None) -> "Request":
        from dspy.lm15 import request_from_openai_chat

        body = {"model": "model", "messages": [vars(turn) for turn in chat], **self._model.params}
        request = request_from_openai_chat(body)
        config = replace(request.config, max_tokens=request.config.max_tokens or output_limit)
        if self._model.seeded:
            config = replace(config, seed=int(digest(sample)[:7], 16))
        return replace(request, config=config)
