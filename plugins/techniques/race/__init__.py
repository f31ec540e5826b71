"""Small edits from grouped failures, each raced against the champion on the few rows where it should matter."""

from collections.abc import Sequence

import dspy
from pydantic import NonNegativeInt, PositiveInt

from apo import Candidate, Outcome, Plugins, Proposal, Search, SearchOver, Technique, changed_lines, hookimpl

from .casebook import Casebook
from .moves import demonstrate, state_the_shape, without
from .trial import Attempt, confirm, merged, screen

_FIRST_ROWS = 32
_ROWS_FOR_A_REQUEST = 60  # what trying its edits takes
_REMEMBERED_EDITS = 8


class Mend(dspy.Signature):
    """You are improving a prompt from evidence. `rows` shows how it did: failures that look alike stand together,
    and a few similar rows that passed come last.

    For each kind of failure, work out what the model misunderstood or was never told, and make one small edit that
    settles it for every input of that kind.
    - Each edit is tested alone, on other rows too, so it must be general and make sense without the others.
    - Say how to recognise the case, in the words that such inputs use, and what to do then.
    - Where a sentence is vague or wrong, replace it rather than add one that contradicts it.
    - Do not break the rows that pass. Make no edit for a row whose expected answer looks mistaken.
    - Make at most four edits, in the prompt's own voice, each placed where a reader would look for it."""

    tried: str = dspy.InputField(desc="earlier edits and how they did; do not offer a dropped one again")
    rows: str = dspy.InputField()


class Rethink(dspy.Signature):
    """Small edits have stopped improving this prompt, so try one bolder change: another way to frame the task, another
    order, sharper definitions, or much less text. `rows` shows failures that remain, and then a few passes.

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
        for _ in search.rounds(self.patience):
            briefs = book.briefs(max(1, min(self.width, search.rows_left // _ROWS_FOR_A_REQUEST)))
            if not briefs:
                break
            champion = search.best
            attempts = _propose(search, book, briefs, [account for _, account in tried], bold=idle == 1)
            try:
                screen(search, book, attempts)
                confirm(search, book, attempts)
            except SearchOver:
                search.keep(merged(search, attempts) or champion, book.estimate)
                raise
            tried += [(attempt, _account(search, attempt)) for attempt in attempts]
            idle = 0 if _crown(search, book, merged(search, attempts)) else idle + 1
        for attempt, _ in tried:
            if attempt.won and search.stopped_by != "threshold":
                _crown(search, book, without(search, attempt))
        return search.stopped_by or ("perfect" if book.estimate == 100 else "plateau")


def _propose(
    search: Search, book: Casebook, briefs: Sequence[Sequence[Outcome]], accounts: Sequence[str], *, bold: bool
) -> list[Attempt]:
    """One attempt for each edit. A bold change is tried whole."""
    champion, history = search.best, "\n".join(accounts[-_REMEMBERED_EDITS:])
    proposals = [
        Proposal(Rethink if rewrite else Mend, champion, {"tried": history, "rows": search.describe(brief)}, rewrite)
        for brief in briefs
        for rewrite in [bold and brief is briefs[-1]]
    ]
    attempts: dict[Candidate, Attempt] = {}
    for child, proposal, brief in zip(search.propose_each(proposals), proposals, briefs, strict=True):
        if child:
            parts = (
                [child] if proposal.rewrite else [search.combine(champion, [edit], edit.why) for edit in child.edits]
            )
            attempts |= {
                part: Attempt.of(part, champion, brief, book) for part in parts if part and part.parent == champion
            }
    return list(attempts.values())


def _crown(search: Search, book: Casebook, child: Candidate | None, *, anew: bool = False) -> bool:
    """Rows that pass stand in for the score. A metric that is no mean of rows, or a floor, gets a check of its own."""
    if child is None:
        return False
    if search.settings.floors or not search.settings.metric.additive:
        old, new = search.score([search.best, child], search.panel)
        if new.score < old.score or not search.clears_floors(new):
            book.learn(old.outcomes)
            return False
    if anew:
        book.start_over(child)
    search.keep(child, book.estimate)
    return True


def _account(search: Search, attempt: Attempt) -> str:
    search.record(search.best, attempt)
    result = (
        f"fixed {len(attempt.fixed)} and broke {len(attempt.broken)} of {len(attempt.pairs)} rows where it should help"
    )
    return (
        f"{'kept' if attempt.won else 'dropped'}; it {result}:\n{changed_lines(search.best.text, attempt.child.text)}"
    )


@hookimpl
def apo_techniques() -> Plugins:
    return [Race]
