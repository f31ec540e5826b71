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


@dataclass(kw_only=True)
class Attempt(Heat):
    """One edit, and the rows that it is aimed at."""

    seen: set[str]
    """The failures that the optimizer wrote it from."""
    cued: bool
    """Whether its words single out rows, so that rows it never saw can bear witness."""
    credit: float = 0

    @classmethod
    def of(cls, child: Candidate, parent: Candidate, brief: Sequence[Outcome], book: Casebook) -> "Attempt":
        targets = [outcome.example for outcome in brief if outcome.failed]
        seen = {row.id for row in targets}
        change = " ".join(f"{parent.text[edit.start : edit.end]} {edit.text}" for edit in child.edits)
        related = [] if book.small else book.likeness.concerned(change, targets)
        shown, unseen = [row for row in related if row.id in seen], [row for row in related if row.id not in seen]
        aimed = list(filter(None, chain(*zip_longest(unseen[::2], unseen[1::2], shown))))[:_AIMED_ROWS]
        rows = {row.id: row for row in [*aimed, *(targets if len(shown) < _GENERAL else ())]}
        return cls(child, list(rows.values()), seen=seen, cued=bool(shown) or len(unseen) >= _WAVE)


def screen(search: Search, book: Casebook, attempts: Sequence[Attempt]) -> None:
    """Where rows are plenty, an edit must fix more than one: a rule that fits a single row is no rule."""
    _run_out(search, book, attempts)
    for attempt in attempts:
        if not attempt.cued and 0 < attempt.credit < _STRONG:
            had = {row.id for row in attempt.rows}
            mates = [row for row in book.mates(attempt.fixed) if row.id not in had]
            attempt.rows = [*attempt.rows, *mates[:_MATES]]
    _run_out(search, book, attempts)
    book.learn(search.known(search.best).outcomes)
    for attempt in attempts:
        if attempt.won is None:
            one_will_do = attempt.cued and len(book.rows) <= _SCARCE_ROWS
            attempt.won = attempt.credit > 0 if book.small else attempt.credit >= (1 if one_will_do else _GENERAL)


def confirm(search: Search, book: Casebook, attempts: Sequence[Attempt]) -> None:
    """Run the winners together on random rows. One that breaks rows there must win a plain race to stay."""
    champion, winners = search.best, [attempt for attempt in attempts if attempt.won]
    if (together := merged(search, winners)) is None:
        return
    pooled = Heat(together, book.shuffled())
    cued, uncued, most = _CHECKED_ROWS
    least = cued if all(attempt.cued for attempt in winners) else uncued
    rows = len(book.rows) if book.small else min(max(least, search.rows_left // _CHECKS_IN_A_BUDGET), most)
    search.advance(champion, [(pooled, rows)], book.passing)
    blames = [Heat(attempt.child, _broken(book, pooled)) for attempt in winners]
    search.advance(champion, [(blame, rows) for blame in blames])
    suspects = {}
    for attempt, blame in zip(winners, blames, strict=True):
        if len(_broken(book, blame)) > (attempt.credit >= _STRONG) or pooled.lead <= (
            0 if book.small else _CLEARLY_BEHIND
        ):
            attempt.won = False
            suspects[attempt.child] = Heat(
                attempt.child, [row for row in pooled.rows if book.small or row.id not in attempt.seen]
            )
    cleared = {heat.child for heat in search.race(champion, list(suspects.values()), book.passing)}
    for attempt in winners:
        attempt.won = attempt.won or attempt.child in cleared
    book.learn(search.known(champion).outcomes)
    if any(attempt.won for attempt in winners):
        book.learn(new for _, new in pooled.pairs if new.passed or not suspects)
        book.learn(new for one in winners if one.won for _, new in one.pairs if new.example.id in one.fixed)


def merged(search: Search, attempts: Sequence[Attempt]) -> Candidate | None:
    """The champion with the edits that have won so far. Of two that clash, the one that fixed more is made."""
    winners = sorted((attempt for attempt in attempts if attempt.won), key=lambda attempt: -attempt.credit)
    edits = [edit for attempt in winners for edit in attempt.child.edits]
    while edits:
        if child := search.combine(search.best, edits, " ".join(dict.fromkeys(edit.why for edit in edits))):
            return child
        edits.pop()  # Together they pass a guard's limit.
    return None


def _broken(book: Casebook, heat: Heat) -> list[Example]:
    sizes = book.sizes(heat)
    return [row for row in heat.rows if sizes.get(row.id, 0) < -_REAL]


def _run_out(search: Search, book: Casebook, attempts: Sequence[Attempt]) -> None:
    while running := [one for one in attempts if one.won is None and len(one.pairs) < len(one.rows)]:
        stops = [(one, len(one.pairs) + _WAVE if one.cued else len(one.rows)) for one in running]
        search.advance(search.best, stops, book.passing)
        sizes = [book.sizes(attempt) for attempt in attempts]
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
