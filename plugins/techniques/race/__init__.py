"""Small edits from grouped failures, each raced against the champion on the few rows where it should matter."""

from collections.abc import Sequence
from dataclasses import replace

import dspy
from pydantic import NonNegativeInt, PositiveInt

from apo import Candidate, Plugins, Proposal, Search, SearchOver, Technique, hookimpl

from .casebook import Casebook
from .moves import demonstrate, state_the_shape, without
from .round import Attempt, Brief, Round

_FIRST_ROWS = 32
_ROWS_FOR_A_REQUEST = 60  # what trying its edits takes
_REMEMBERED_EDITS = 8


class Mend(dspy.Signature):
    """You are improving a prompt from evidence. `rows` shows how it did: failures that look alike stand together,
    and a few similar rows that passed come last.

    For each kind of failure, work out what the model misunderstood or was never told, and make one small edit that
    settles it for every input of that kind.
    - Edits are tested on other rows too, and may be kept one by one, so each must be general and stand alone.
    - If a rule is for some inputs only, say how to recognise them, in the words that such inputs use.
    - Where a sentence is vague or wrong, replace it rather than add one that contradicts it.
    - Do not break the rows that pass. Make no edit for a row whose expected answer looks mistaken.
    - Make at most four edits, in the prompt's own voice, each placed where a reader would look for it."""

    tried: str = dspy.InputField(desc="earlier edits and how they did; do not offer a dropped one again")
    rows: str = dspy.InputField()


class Rethink(dspy.Signature):
    """You are improving a prompt from evidence. Others are trying small edits, so try one bolder change: a sharp
    definition of each possible answer, another way to frame the task, another order, or much less text.
    `rows` shows failures, and then a few passes.

    Keep the prompt's purpose, every requirement that it states, and the substance of the edits that were kept."""

    tried: str = dspy.InputField(desc="earlier edits and how they did")
    rows: str = dspy.InputField()
    idea: str = dspy.OutputField(desc="One sentence: what you change, and why it should help.")


class Race(Technique):
    """Small edits from grouped failures, each raced against the prompt on few rows. The cheapest, and the default."""

    type = "race"

    width: PositiveInt = 2
    """How many requests go to the optimizer side by side."""
    patience: PositiveInt = 3
    """How many rounds in a row may bring nothing."""
    demonstrations: NonNegativeInt = 0
    """Try adding this many of your rows to the prompt as examples. They then become part of the deployed file."""

    def run(self, search: Search) -> str | None:
        search.keep(search.original)
        book = Casebook(search)
        book.look_at(book.rows[: min(_FIRST_ROWS, max(5, search.rows_left // 3))])
        _crown(search, book, state_the_shape(search, book), anew=True)
        _crown(search, book, demonstrate(search, book, self.demonstrations), anew=True)
        tried: list[tuple[Attempt, str]] = []
        idle = 0
        for number in search.rounds(self.patience):
            briefs = book.briefs(max(1, min(self.width, search.rows_left // _ROWS_FOR_A_REQUEST)))
            if not briefs:
                break
            this_round = Round(search, book)
            try:
                this_round.screen(
                    _propose(
                        search,
                        briefs,
                        [account for _, account in tried],
                        bold=idle == 1 or (number == 1 and len(briefs) > 1),
                    )
                )
                this_round.confirm()
            except SearchOver:
                search.keep(this_round.merged() or search.best, book.estimate)
                raise
            tried += [(attempt, _account(search, attempt)) for attempt in this_round.attempts]
            idle = 0 if _crown(search, book, this_round.merged()) else idle + 1
        kept = {edit: attempt.rows for attempt, _ in tried if attempt.won for edit in attempt.child.edits}
        for edit, rows in kept.items():
            _crown(search, book, without(search, edit, rows))
        return search.stopped_by or ("perfect" if book.estimate == 100 else "plateau")


def _propose(
    search: Search, briefs: Sequence[Brief], accounts: Sequence[str], *, bold: bool
) -> list[tuple[Candidate, Brief]]:
    history = "\n".join(accounts[-_REMEMBERED_EDITS:])
    proposals = [Proposal(Mend, search.best, {"tried": history, "rows": search.describe(brief)}) for brief in briefs]
    if bold:
        proposals[-1] = replace(proposals[-1], signature=Rethink, rewrite=True)
    return [(child, brief) for child, brief in zip(search.propose_each(proposals), briefs, strict=True) if child]


def _crown(search: Search, book: Casebook, child: Candidate | None, *, anew: bool = False) -> bool:
    """Rows that pass stand in for the score. A metric that is no mean of rows, or a floor, gets a check of its own."""
    if child is None:
        return False
    if search.settings.floors or not search.settings.metric.additive:
        old, new = search.score([search.best, child], search.panel)
        if new.score < old.score or not search.clears_floors(new):
            book.learn(old.outcomes)
            return False
    elif not search.clears_floors(search.known(child)):
        return False
    if anew:
        book.start_over(child)
    search.keep(child, book.estimate)
    return True


def _account(search: Search, attempt: Attempt) -> str:
    search.record(search.best, attempt)
    moved = f"fixed {len(attempt.fixed)} and broke {len(attempt.broken)} of the {len(attempt.pairs)} rows tried first"
    lines = [f"Kept: it {moved}." if attempt.won else f"Dropped: it {moved}, but did not hold up."]
    for edit in attempt.child.edits:
        change = {"removed": search.best.text[edit.start : edit.end].strip(), "added": edit.text.strip()}
        lines += [f"  {name}: {text}" for name, text in change.items() if text]
    return "\n".join(lines)


@hookimpl
def apo_techniques() -> Plugins:
    return [Race]
