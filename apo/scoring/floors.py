"""The lowest scores allowed for single classes, fields and judges."""

from collections.abc import Mapping, Sequence

from apo.errors import UsageError, did_you_mean
from apo.examples.example import fold
from apo.scoring.breakdown import slices
from apo.scoring.outcome import Outcome


def breaches(
    floors: Mapping[str, float], labels: Sequence[str], after: Sequence[Outcome], before: Sequence[Outcome] = ()
) -> list[str]:
    """The floors that `after` is under, in words. One that `before` was further under is no breach."""
    if not floors:
        return []
    new, old = ({fold(name): score for name, score in slices(outcomes, labels).items()} for outcomes in (after, before))
    return [
        f"`{name}` scores {new[fold(name)]:.1f}, under its floor of {floor:g}"
        for name, floor in floors.items()
        if new.get(fold(name), floor) < min(floor, old.get(fold(name), floor)) - 1e-9
    ]


def require_known(floors: Mapping[str, float], labels: Sequence[str], outcomes: Sequence[Outcome]) -> None:
    """A floor on a name that nothing has would forbid nothing."""
    known = {*labels, *slices(outcomes, labels)}
    for name in floors:
        if fold(name) not in map(fold, known):
            raise UsageError(
                f"floors.{name}: no class, category, field or judge has this name; {did_you_mean(name, known)}"
            )
