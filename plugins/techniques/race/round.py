"""Which of a round's edits join the champion: a screen where each should help, then a check for harm elsewhere."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from apo import Candidate, Example, Heat, Outcome, Search

from .casebook import Casebook

_WAVE = 4
_AIMED_ROWS, _MATES = 10, 3
_CLEARLY_AHEAD, _BEHIND, _CLEARLY_BEHIND = 1.7, -0.3, -1.5  # standard errors
_GENERAL, _STRONG = 2, 3  # rows fixed, net
_SCARCE_ROWS = 150  # with fewer, most kinds of failure show only once
_REAL = 0.7  # of a whole fix or break; a smaller step in a grade may be the judge's noise
_CHECKED_ROWS, _CHECKS_IN_A_BUDGET = (8, 18, 48), 40


Brief = Sequence[Outcome]


@dataclass(kw_only=True)
class Attempt(Heat):
    """A change, and the rows that it is aimed at."""

    seen: set[str]
    """The failures that the optimizer wrote it from."""
    cued: bool
    """Whether its words single out rows, so that rows it never saw can bear witness."""
    credit: float = 0
    """The rows that it fixed less those that it broke."""


class Round:
    """One round's changes, against the champion that the round began with."""

    def __init__(self, search: Search, book: Casebook) -> None:
        self._search, self._book, self._champion = search, book, search.best
        self.attempts: list[Attempt] = []

    def screen(self, proposed: Sequence[tuple[Candidate, Brief]]) -> None:
        """Edits are tried one by one, so that a bad one cannot ride on a good one. Some only work together, though."""
        parts = {child: self._parts(child) for child, _ in proposed}
        if self._book.small:
            winners = {attempt.child for attempt in self._screen(proposed) if attempt.won}
            self._screen([(part, brief) for child, brief in proposed if child not in winners for part in parts[child]])
            return
        alone = self._screen([(part, brief) for child, brief in proposed for part in parts[child]])
        for child, brief in () if self._search.labels else proposed:
            own = [attempt for attempt in alone if attempt.child in parts[child]]
            if all(attempt.credit >= 0 for attempt in own) and not all(attempt.won for attempt in own):
                for whole in self._screen([(child, brief)]):
                    whole.won = whole.won and whole.credit > sum(attempt.credit for attempt in own if attempt.won)

    def confirm(self) -> None:
        """Run the winners together on random rows. One that breaks rows there must win a plain race to stay."""
        search, book, winners = self._search, self._book, self._winners()
        if (together := self.merged()) is None:
            return
        pooled = Heat(together, book.shuffled())
        cued, uncued, most = _CHECKED_ROWS
        least = cued if all(attempt.cued for attempt in winners) else uncued
        count = len(book.rows) if book.small else min(max(least, search.rows_left // _CHECKS_IN_A_BUDGET), most)
        search.advance(self._champion, [(pooled, count)], book.passing)
        blames = [Heat(attempt.child, self._broken(pooled)) for attempt in winners]
        search.advance(self._champion, [(blame, count) for blame in blames])
        behind = pooled.lead <= (0 if book.small else _CLEARLY_BEHIND)
        retrials = []
        for attempt, blame in zip(winners, blames, strict=True):
            if behind or len(self._broken(blame)) > (1 if attempt.credit >= _STRONG else 0):
                attempt.won = False
                retrials.append(
                    Heat(attempt.child, [row for row in pooled.rows if book.small or row.id not in attempt.seen])
                )
        cleared = {heat.child for heat in search.race(self._champion, retrials, book.passing)}
        for attempt in winners:
            attempt.won = attempt.won or attempt.child in cleared
        book.learn(search.known(self._champion).outcomes)
        if self._winners():
            book.learn(new for _, new in pooled.pairs if new.passed or not retrials)
            book.learn(new for one in self._winners() for _, new in one.pairs if new.example.id in one.fixed)

    def merged(self) -> Candidate | None:
        """The champion with the edits that have won so far. Of two that clash, the one that fixed more is made."""
        edits = [edit for attempt in self._winners() for edit in attempt.child.edits]
        while edits:
            if child := self._search.combine(
                self._champion, edits, " ".join(dict.fromkeys(edit.why for edit in edits))
            ):
                return child
            edits.pop()  # Together they pass a guard's limit.
        return None

    def _winners(self) -> list[Attempt]:
        return sorted((attempt for attempt in self.attempts if attempt.won), key=lambda attempt: -attempt.credit)

    def _parts(self, child: Candidate) -> list[Candidate]:
        if _is_rewrite(child):
            return [child]
        parts = (self._search.combine(self._champion, [edit], edit.why) for edit in child.edits)
        return [part for part in parts if part and part.parent == self._champion]

    def _screen(self, changes: Sequence[tuple[Candidate, Brief]]) -> list[Attempt]:
        """Where rows are plenty, a change must fix more than one: a rule that fits a single row is no rule."""
        book, begun = self._book, {attempt.child for attempt in self.attempts}
        attempts = [self._aim(child, brief) for child, brief in dict(changes).items() if child not in begun]
        self.attempts += attempts
        self._run_out(attempts)
        for attempt in attempts:
            if not attempt.cued and 0 < attempt.credit < _STRONG:
                mates = [row for row in book.mates(attempt.fixed) if row not in attempt.rows]
                attempt.rows = [*attempt.rows, *mates[:_MATES]]
        self._run_out(attempts)
        book.learn(self._search.known(self._champion).outcomes)
        for attempt in attempts:
            if attempt.won is None:
                needed = 1 if attempt.cued and len(book.rows) <= _SCARCE_ROWS else _GENERAL
                attempt.won = attempt.credit > 0 if book.small else attempt.credit >= needed
        return attempts

    def _aim(self, child: Candidate, brief: Brief) -> Attempt:
        """Two rows that the optimizer never saw for each one that it did."""
        targets = [outcome.example for outcome in brief if outcome.failed]
        seen = {row.id for row in targets}
        change = " ".join(f"{self._champion.text[edit.start : edit.end]} {edit.text}" for edit in child.edits)
        related = [] if self._book.small or _is_rewrite(child) else self._book.likeness.concerned(change, targets)
        shown, unseen = [row for row in related if row.id in seen], [row for row in related if row.id not in seen]
        aimed = list(filter(None, chain(*zip_longest(unseen[::2], unseen[1::2], shown))))[:_AIMED_ROWS]
        rows = {row.id: row for row in [*aimed, *(targets if len(shown) < _GENERAL else ())]}
        return Attempt(child, list(rows.values()), seen=seen, cued=bool(shown) or len(unseen) >= _WAVE)

    def _run_out(self, attempts: Sequence[Attempt]) -> None:
        while running := [one for one in attempts if one.won is None and len(one.pairs) < len(one.rows)]:
            stops = [(one, len(one.pairs) + _WAVE if one.cued else len(one.rows)) for one in running]
            self._search.advance(self._champion, stops, self._book.passing)
            sizes = [self._book.sizes(attempt) for attempt in attempts]
            # A shown row that several edits fix may be one that any change flips, so they share it.
            fixers = Counter(row for own in sizes for row, size in own.items() if size > _REAL)
            for attempt, own in zip(attempts, sizes, strict=True):
                shares = {row: max(1, fixers[row]) for row in attempt.seen}
                attempt.credit = sum(min(size, size / shares.get(row, 1)) for row, size in own.items())
            for attempt in running:
                if attempt.lead <= _BEHIND:
                    attempt.won = False
                elif attempt.cued and attempt.lead >= _CLEARLY_AHEAD and attempt.credit >= _GENERAL:
                    attempt.won = True

    def _broken(self, heat: Heat) -> list[Example]:
        sizes = self._book.sizes(heat)
        return [row for row in heat.rows if sizes.get(row.id, 0) < -_REAL]


def _is_rewrite(child: Candidate) -> bool:
    """Only the request for a bolder change asks for an idea. Its reply is one change, and may move any row."""
    return "idea" in child.notes
