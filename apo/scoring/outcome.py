"""How one prompt did on one row, and the metric that sums such rows up."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apo.examples.example import Example
from apo.models.chat import Reply
from apo.plugin import Plugin
from apo.scoring.judge import Grade


@dataclass(frozen=True)
class Outcome:
    example: Example
    reply: Reply
    grade: Grade

    @property
    def output(self) -> str:
        return self.reply.text

    @property
    def value(self) -> float | None:
        """From 0 to 1, or None if the row is unscored."""
        return self.grade.value

    @property
    def passed(self) -> bool:
        return self.value == 1

    @property
    def failed(self) -> bool:
        """Scored, with room to do better. An unscored row has neither passed nor failed."""
        return self.value is not None and self.value < 1

    def to_json(self) -> dict[str, Any]:
        grade = self.grade
        return {
            "output": self.output,
            "value": grade.value,
            "reason": grade.reason,
            "answer": grade.answer,
            "parts": dict(grade.parts),
        }


class Metric(Plugin, ABC):
    """Turns the outcomes of some rows into one score."""

    @abstractmethod
    def score(self, outcomes: Sequence[Outcome]) -> float:
        """From 0 to 100, higher better. `outcomes` is never empty, and holds no unscored row."""

    def fit(self, examples: Sequence[Example]) -> "Metric":
        """The metric to use on this corpus, or a UsageError if it cannot work there."""
        return self

    @property
    def additive(self) -> bool:
        """Whether the score is the mean of the rows' own scores, which allows exact paired tests."""
        return False
