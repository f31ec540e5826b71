"""Whether a prompt's samples are worse than the baseline's. No call is made here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from apo.examples.example import Example
from apo.models.chat import Reply
from apo.regression.baseline import Samples
from apo.scoring.comparison import Comparison, compare
from apo.scoring.judge import Grade
from apo.scoring.outcome import Metric, Outcome

_REGRESSION = 0.02
_SOME_LOSS = 0.2
_ROWS_IN_A_PATTERN = 5
_PLAIN_SHARE = 0.2  # of the false alarms allowed; the weighted test has the rest


@dataclass(frozen=True)
class Weighing:
    before: float
    after: float
    rows: int
    p: float
    """Paired and one-sided: the chance of so large a loss if the prompt were as good as the baseline."""
    in_doubt: bool
    """Whether the loss is large enough to be worth more samples."""
    broken: Sequence[str]
    """The hashes of the rows whose mean value fell, the furthest first."""
    fixed: Sequence[str]
    forbidden: Sequence[str]
    """The hashes of the rows that may not break, and that failed in every sample."""

    @property
    def lost(self) -> bool:
        return self.p <= _REGRESSION

    @property
    def regressed(self) -> bool:
        return self.lost or bool(self.forbidden)


def weigh(rows: Mapping[str, Example], before: Samples, after: Samples, strict_under: int) -> Weighing:
    """Rows that either side left unscored are left out. A row's samples count as one row, by their mean."""
    paired = {
        key: replace(row, id=key) for key, row in rows.items() if before.values.get(key) and after.values.get(key)
    }
    old, new = ({key: fmean(side.values[key]) for key in paired} for side in (before, after))

    def loss(weights: Mapping[str, float]) -> Comparison:
        """The baseline's gain over the new prompt, so its `fixed` rows are the ones that broke."""
        now, then = (
            [Outcome(paired[key], Reply(), Grade(side[key] * weights[key])) for key in weights] for side in (new, old)
        )
        return compare(now, then, _MeanValue())

    plain = loss(dict.fromkeys(paired, 1))
    # Noise scatters, while a fault breaks rows in one way. The weights are the same whichever prompt is the new one.
    ways = {key: (after if new[key] < old[key] else before).failures.get(key) for key in (*plain.fixed, *plain.broken)}
    alike = Counter(ways.values())
    weights = {key: min(1, alike[way] / _ROWS_IN_A_PATTERN) for key, way in ways.items()}
    p = min(1, plain.p / _PLAIN_SHARE, loss(weights).p / (1 - _PLAIN_SHARE)) if plain.p <= _SOME_LOSS else plain.p
    guarded = guarded_rows(rows, before, strict_under)
    return Weighing(
        before=plain.after,
        after=plain.before,
        rows=plain.rows,
        p=p,
        in_doubt=plain.p <= _SOME_LOSS,
        broken=sorted(plain.fixed, key=lambda key: new[key] - old[key]),
        fixed=plain.broken,
        forbidden=[key for key in paired if key in guarded and max(after.values[key]) < 1],
    )


def guarded_rows(rows: Mapping[str, Example], before: Samples, strict_under: int) -> set[str]:
    """The rows that fail the gate by themselves: must-pass rows that ever passed, and a small suite's steady ones."""
    small = len(rows) < strict_under
    return {
        key
        for key, row in rows.items()
        if (values := before.values.get(key))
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
