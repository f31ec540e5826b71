"""Metrics over how far each answer is from the expected number."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf, sqrt
from statistics import fmean

from pydantic import NonNegativeFloat, PositiveFloat

from apo import Example, Metric, Outcome, Plugins, UsageError, hookimpl

from ..judges.number import read_number


class Tolerance(Metric):
    """The share of answers within a distance of the expected number."""

    type = "tolerance"

    within: NonNegativeFloat = 1.0
    """The greatest distance that counts."""

    def fit(self, examples: Sequence[Example]) -> Metric:
        _numbers(self, examples)
        return self

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return 100 * fmean([_error(row) <= self.within for row in outcomes])

    @property
    def additive(self) -> bool:
        return True


class MeanError(Metric, ABC):
    scale: PositiveFloat | None = None
    """The error that scores 0. By default, the largest expected number less the smallest."""

    def fit(self, examples: Sequence[Example]) -> Metric:
        numbers = _numbers(self, examples)
        if not (scale := self.scale or max(numbers, default=0) - min(numbers, default=0)):
            raise UsageError("Every example expects the same number. Say what error scores 0 with metric.scale=N.")
        return replace(self, scale=scale)

    def score(self, outcomes: Sequence[Outcome]) -> float:
        """An error counts as `scale` at most, and so does an answer that is no number."""
        scale = self.scale or 1
        return 100 * (1 - self.average([min(1, _error(row) / scale) for row in outcomes]))

    def figures(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        errors = [error for row in outcomes if (error := _error(row)) < inf]
        raw = {self.type: self.average(errors)} if errors else {}
        return raw | {"scale": self.scale or 1, "not_a_number": len(outcomes) - len(errors)}

    def average(self, errors: Sequence[float]) -> float:
        return fmean(errors)


class Mae(MeanError):
    """The mean absolute error, as 100 × (1 − MAE / scale)."""

    type = "mae"

    @property
    def additive(self) -> bool:
        return True


class Rmse(MeanError):
    """The root mean squared error, as 100 × (1 − RMSE / scale)."""

    type = "rmse"

    def average(self, errors: Sequence[float]) -> float:
        return sqrt(fmean([error * error for error in errors]))


def _numbers(metric: Metric, examples: Sequence[Example]) -> list[float]:
    numbers = []
    for row in examples:
        if (number := read_number(row.expected)) is None:
            raise UsageError(
                f"metric={metric.type} needs every `expected` to be a number, and that of example {row.id} is not. "
                "Correct that row, or use metric=kappa for a scale of words."
            )
        numbers.append(float(number))
    return numbers


def _error(row: Outcome) -> float:
    if row.grade.answer is not None:
        return _distance(str(row.example.expected), str(row.grade.answer))
    return 0 if row.passed else _distance(str(row.example.expected), row.output)


@lru_cache(maxsize=1 << 14)
def _distance(expected: str, answer: str) -> float:
    right, given = read_number(expected), read_number(answer)
    return inf if right is None or given is None else float(abs(right - given))


@hookimpl
def apo_metrics() -> Plugins:
    return [Tolerance, Mae, Rmse]
