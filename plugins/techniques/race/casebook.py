"""What is known of each row, kept from one champion to the next, and which failures to show the optimizer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from apo import Candidate, Example, Heat, Outcome, Scorecard, Search, fold

from .likeness import Likeness

_MOST_ROWS = 5000  # more would teach a search of any usual budget nothing
_FEW_ROWS = 24
_FRESH_ROWS = 16
_FAILURES_IN_A_GROUP, _GROUPS_IN_A_BRIEF, _PASSES_IN_A_BRIEF = 3, 3, 3
_WORTH_OF_A_BRIEF = 7  # failures not yet shown; with fewer, more rows are tried first
_SPENT = 0.2  # as a lone failure is once it has been shown three times
_LOOKALIKES = 2


class Casebook:
    """A row is run again only when its outcome matters, so the rows that test one edit teach the next."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.rows = search.rows[:_MOST_ROWS]
        self.small = len(self.rows) <= _FEW_ROWS
        """With so few rows, each one counts, and there are none to spare as witnesses."""
        self.likeness = Likeness(self.rows)
        self._latest: dict[str, Outcome] = {}
        self._shown: Counter[str] = Counter()
        self._followed: set[str] = set()
        self._lowest, self._highest = 1.0, 0.0

    @property
    def passing(self) -> set[str]:
        return {row for row, outcome in self._latest.items() if outcome.passed}

    @property
    def estimate(self) -> float:
        """The champion's score, going by each row's latest outcome."""
        return Scorecard(self._search.best, list(self._latest.values()), self._search.settings.metric).score

    def sizes(self, heat: Heat) -> dict[str, float]:
        """By row, how far the child moved it: 1 for a fix and -1 for a break, and less for a small step in a grade."""
        step = (self._highest - self._lowest) / 2 or 1e-9
        return {row: max(-1, min(1, gain / step)) for row, gain in heat.gains.items() if gain}

    def learn(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._latest[outcome.example.id] = outcome
            if outcome.value is not None:
                self._lowest, self._highest = min(self._lowest, outcome.value), max(self._highest, outcome.value)

    def start_over(self, champion: Candidate) -> None:
        """For a change that may have moved any row."""
        self._latest.clear()
        self.learn(self._search.known(champion).outcomes)

    def look_at(self, rows: Sequence[Example]) -> None:
        self.learn(self._search.score([self._search.best], rows)[0].outcomes)

    def shuffled(self) -> list[Example]:
        """All rows, in an order that ignores their outcomes: those not yet tried come first."""
        known = [row for row in self.rows if row.id in self._latest]
        return [*self._untried(len(self.rows)), *self._search.rng.sample(known, len(known))]

    def mates(self, fixed: Collection[str]) -> list[Example]:
        """Other failures of the kinds that these rows had."""
        groups = [[outcome.example for outcome in group] for group in self._groups()]
        return [row for rows in groups if any(row.id in fixed for row in rows) for row in rows]

    def briefs(self, count: int) -> list[list[Outcome]]:
        """For each of up to `count` requests: a few groups of the champion's failures, and passes like them."""
        leading = count * _GROUPS_IN_A_BRIEF
        for _ in range(max(2, self._search.rows_left // (4 * _FRESH_ROWS))):
            if sum(map(self._worth, self._groups()[:leading])) >= count * _WORTH_OF_A_BRIEF:
                break
            self.look_at(self._untried(_FRESH_ROWS))
        self.look_at([row for group in self._groups()[:leading] for row in self._lookalikes(group)])
        while stale := self._stale(briefs := self._deal(count)):
            self.look_at(stale)
        self._shown.update(outcome.example.id for brief in briefs for outcome in brief)
        return [[*brief, *self._contrasts(brief)] for brief in briefs]

    def _untried(self, count: int) -> list[Example]:
        return list(islice((row for row in self.rows if row.id not in self._latest), count))

    def _worth(self, group: Sequence[Outcome]) -> float:
        """A near miss is worth little, and any failure half as much each time that it is shown in vain."""
        return sum((1 - (outcome.value or 0)) ** 2 * 0.5 ** self._shown[outcome.example.id] for outcome in group)

    def _spent(self, group: Sequence[Outcome]) -> bool:
        return not self.small and sum(0.5 ** self._shown[outcome.example.id] for outcome in group) < _SPENT

    def _groups(self) -> list[list[Outcome]]:
        """Failures that look alike, the largest and least-tried groups first."""
        outcomes = sorted(
            self._latest.values(), key=lambda outcome: (self._shown[outcome.example.id], outcome.value or 0)
        )
        groups = [group for group in self._search.groups(outcomes) if not self._spent(group)]
        return sorted(groups, key=self._worth, reverse=True)

    def _deal(self, count: int) -> list[list[Outcome]]:
        groups, size = self._groups(), _FAILURES_IN_A_GROUP * _GROUPS_IN_A_BRIEF
        count = min(count, len(groups), -(-sum(map(len, groups)) // size))
        hands = [groups[start::count] for start in range(count)]
        return [
            [row for group in hand for row in group[: max(_FAILURES_IN_A_GROUP, size // len(hand))]][:size]
            for hand in hands
        ]

    def _stale(self, briefs: Sequence[Sequence[Outcome]]) -> list[Example]:
        """The rows whose outcome is not the present champion's own."""
        current = set(map(id, self._search.known(self._search.best).outcomes))
        return [outcome.example for brief in briefs for outcome in brief if id(outcome) not in current]

    def _lookalikes(self, group: Sequence[Outcome]) -> list[Example]:
        """Untried rows that resemble a lone failure: they show whether it is a pattern or a fluke."""
        first = group[0].example
        if len(group) >= _FAILURES_IN_A_GROUP or first.id in self._followed:
            return []
        self._followed.add(first.id)
        alike = [
            row
            for row in self.likeness.resembling([outcome.example for outcome in group])
            if row.id not in self._latest
        ]
        return [row for row in alike if not self._search.labels or fold(row.expected) == fold(first.expected)][
            :_LOOKALIKES
        ]

    def _contrasts(self, failures: Sequence[Outcome]) -> list[Outcome]:
        passing = self.passing
        nearest = [
            next((row.id for row in self.likeness.resembling([failure.example]) if row.id in passing), None)
            for failure in reversed(failures)
        ]
        chosen = dict.fromkeys([*filter(None, nearest), *sorted(passing)[:1]])
        return [self._latest[row] for row in islice(chosen, _PASSES_IN_A_BRIEF)]
