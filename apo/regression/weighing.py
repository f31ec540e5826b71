"""Whether a prompt's samples are worse than the baseline's. No call is made here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from apo.examples.example import Example
from apo.models.chat import Reply
from apo.regression.baseline import Samples
from apo.scoring.comparison import compare
from apo.scoring.judge import Grade
from apo.scoring.outcome import Metric, Outcome

_REGRESSION = 0.02
_WORTH_MORE_SAMPLES = 0.2


@dataclass(frozen=True)
class Weighing:
    before: float
    after: float
    rows: int
    p: float
    """Paired and one-sided: the chance of so large a loss if the prompt were as good as the baseline."""
    broken: Sequence[str]
    """The hashes of the rows whose mean value fell, the furthest first."""
    fixed: Sequence[str]
    forbidden: Sequence[str]
    """The hashes of the rows that may not break, and that failed in every sample."""

    @property
    def lost(self) -> bool:
        return self.p <= _REGRESSION

    @property
    def in_doubt(self) -> bool:
        return self.p <= _WORTH_MORE_SAMPLES

    @property
    def regressed(self) -> bool:
        return self.lost or bool(self.forbidden)


def weigh(rows: Mapping[str, Example], before: Samples, after: Samples, strict_under: int) -> Weighing:
    """Rows that either side left unscored are left out. A row's samples count as one row, by their mean."""
    paired = {key: replace(row, id=key) for key, row in rows.items() if before.get(key) and after.get(key)}
    old, new = (
        [Outcome(row, Reply(), Grade(fmean(side[key]))) for key, row in paired.items()] for side in (before, after)
    )
    loss = compare(new, old, _MeanValue())
    guarded = guarded_rows(rows, before, strict_under)
    return Weighing(
        before=loss.after,
        after=loss.before,
        rows=loss.rows,
        p=loss.p,
        broken=sorted(loss.fixed, key=lambda key: fmean(after[key]) - fmean(before[key])),
        fixed=loss.broken,
        forbidden=[key for key in paired if key in guarded and max(after[key]) < 1],
    )


def guarded_rows(rows: Mapping[str, Example], before: Samples, strict_under: int) -> set[str]:
    """The rows that fail the gate by themselves: must-pass rows that ever passed, and a small suite's steady ones."""
    small = len(rows) < strict_under
    return {
        key
        for key, row in rows.items()
        if (values := before.get(key))
        and ((row.extra.get("must_pass") and max(values) == 1) or (small and min(values) == 1))
    }


class _MeanValue(Metric):
    """The baseline keeps values and no answers, so the gate cannot use the user's metric."""

    type = "mean"

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return 100 * fmean(outcome.value or 0 for outcome in outcomes)

    @property
    def additive(self) -> bool:
        return True
