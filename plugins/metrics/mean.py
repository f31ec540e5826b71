"""Metrics over the values that the judge gave."""

from collections.abc import Sequence
from statistics import fmean

from apo import Metric, Outcome, Plugins, hookimpl


class Mean(Metric):
    """The mean of the rows' values: the pass rate, where a row passes or fails."""

    type = "mean"

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return 100 * fmean([row.value or 0 for row in outcomes])

    @property
    def additive(self) -> bool:
        return True


class Accuracy(Mean):
    """Another name for `mean`."""

    type = "accuracy"


class ExactMatch(Mean):
    """The share of rows that pass in full. Partial credit counts for nothing."""

    type = "exact_match"

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return 100 * fmean([row.passed for row in outcomes])


@hookimpl
def apo_metrics() -> Plugins:
    return [Mean, Accuracy, ExactMatch]
