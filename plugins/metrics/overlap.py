"""Metrics for answers that are lists."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import fsum
from statistics import fmean

from apo import Example, Grade, Metric, Outcome, Plugins, hookimpl

from ..judges.expected import require
from ..judges.lists import is_spans
from .classes import count_classes


class Overlap(Metric, ABC):
    """The mean, over rows, of how far two sets agree. Where nothing is expected, only a pass counts."""

    @abstractmethod
    def agreement(self, expected: frozenset[str], answered: frozenset[str]) -> float: ...

    def fit(self, examples: Sequence[Example]) -> Metric:
        require(examples, lambda value: isinstance(value, list), f"metric={self.type}", "a list (see judge=set)")
        count_classes(self, examples)
        return self

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return 100 * fmean([self.agreement(*row.classes) if row.classes[0] else row.passed for row in outcomes])

    @property
    def additive(self) -> bool:
        return True


class SetF1(Overlap):
    """The mean, over rows, of the F1 between the expected and the answered labels."""

    type = "set_f1"

    def agreement(self, expected: frozenset[str], answered: frozenset[str]) -> float:
        return 2 * len(expected & answered) / (len(expected) + len(answered))


class Jaccard(Overlap):
    """The mean, over rows, of the labels both expected and answered, as a share of those that are either."""

    type = "jaccard"

    def agreement(self, expected: frozenset[str], answered: frozenset[str]) -> float:
        return len(expected & answered) / len(expected | answered)


class SpanF1(Metric):
    """F1 over the spans of all rows together. An answer that is no list counts as one wrong span."""

    type = "span_f1"

    def fit(self, examples: Sequence[Example]) -> Metric:
        require(examples, is_spans, "metric=span_f1", "a list of texts, or of objects with text, label, start and end")
        count_classes(self, [row for row in examples if row.expected is None])
        return self

    def score(self, outcomes: Sequence[Outcome]) -> float:
        # The judge's value is the row's own F1, so its weight is the number of spans on both sides.
        weights = list(map(_spans, outcomes))
        matched = fsum((row.value or 0) * weight for row, weight in zip(outcomes, weights, strict=True))
        return 100 * (matched / sum(weights) if any(weights) else fmean(row.passed for row in outcomes))

    def worst(self, example: Example) -> Grade:
        """Wrong spans have no upper limit; this takes one more than were expected."""
        return Grade(0, answer=[""] * (len(example.expected) + 1))


def _spans(row: Outcome) -> int:
    expected = len(row.example.expected)
    if row.passed:
        return 2 * expected
    return expected + (len(row.grade.answer) if isinstance(row.grade.answer, list) else 1)


@hookimpl
def apo_metrics() -> Plugins:
    return [SetF1, Jaccard, SpanF1]
