"""The interface of a model back end."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import NonNegativeFloat, PositiveFloat

from apo.plugin import Plugin

if TYPE_CHECKING:
    from dspy.clients.engines.base import Engine


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens in, for a million tokens out, and for each call."""

    input: NonNegativeFloat = 0.0
    output: NonNegativeFloat = 0.0
    call: NonNegativeFloat = 0.0

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return self.call + (self.input * input_tokens + self.output * output_tokens) / 1e6


class Model(Plugin, ABC):
    """Where requests go. The gateway wraps its engine in `dspy.LM`, and adds retries, cache and budget."""

    params: dict[str, Any] = field(default_factory=dict)
    """Production settings, spelled as in OpenAI's chat API: temperature, max_tokens, response_format, tools."""
    price: Price | None = None
    """Dollars: `input` and `output` for a million tokens, `call` for each call."""
    timeout: PositiveFloat = 600.0
    """Seconds that one call may take, in all."""

    seeded: ClassVar[bool] = False
    """Whether each request carries its sample's number as `config.seed`."""

    @property
    def label(self) -> str:
        """How a verdict names the model."""
        return self.type

    @abstractmethod
    def endpoint(self) -> Any:
        """JSON data that tells this model from any other, for the cache key. Never a secret."""

    @abstractmethod
    def engine(self, run_dir: Path, concurrency: int) -> "Engine":
        """An object with `complete(Request) -> Response`, safe across threads, that raises `dspy.lm15` errors.

        It may have `expect(requests)`, which is told of each batch before its first call, and `close()`.
        A cost that the back end reports itself goes in `Response.provider_data["dollars"]`.
        """

    def check(self) -> None:
        """Raise UsageError if no call could work. Makes no call, and imports nothing heavy."""

    def known_price(self) -> Price | None:
        """The price that the user gave, or else a listed one; None if there is none."""
        return self.price

    def output_limit(self) -> int:
        """The most tokens that a reply may have while tokens or dollars are capped."""
        return int(self.params.get("max_tokens") or self.params.get("max_completion_tokens") or 4096)

    def secrets(self) -> tuple[str, ...]:
        """Values to blank out of every reply and error."""
        return ()
