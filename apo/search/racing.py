"""Paired tests on few rows: a child runs against its parent only until it is clearly ahead or behind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from apo.examples.example import Example
from apo.scoring.outcome import Outcome
from apo.search.candidate import Candidate

if TYPE_CHECKING:
    from apo.search.search import Search

_FIRST_WAVE = 4
_AHEAD = 1.7  # standard errors


@dataclass
class Heat:
    """A child, the rows to race it on in order, and how it has done against its parent so far."""

    child: Candidate
    rows: Sequence[Example] = field(repr=False)
    pairs: list[tuple[Outcome, Outcome]] = field(default_factory=list, repr=False)
    won: bool | None = None

    @property
    def gains(self) -> list[float]:
        """A row that only the child left unscored counts against it."""
        return [(new.value or 0) - old.value for old, new in self.pairs if old.value is not None]

    @property
    def lead(self) -> float:
        """In standard errors."""
        spread = math.hypot(*self.gains)
        return sum(self.gains) / spread if spread else 0.0


def race(search: "Search", parent: Candidate, heats: Sequence[Heat]) -> None:
    upto = _FIRST_WAVE
    while running := [heat for heat in heats if heat.won is None]:
        cards = search.score_each([(who, heat.rows[:upto]) for heat in running for who in (parent, heat.child)])
        for heat, old, new in zip(running, cards[::2], cards[1::2], strict=True):
            heat.pairs = list(zip(old.outcomes, new.outcomes, strict=True))
            if heat.lead >= _AHEAD:
                heat.won = True
            elif sum(heat.gains) < 0 or upto >= len(heat.rows):
                heat.won = upto >= len(search.rows) and sum(heat.gains) > 0
        upto *= 2
