"""What it takes to run another library's optimizer on a Search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from apo import Candidate, Example, Plan, Scorecard, Search, UsageError


class _Escape(BaseException):
    """Carries a failure past the library, which would log it and go on, or count it as a score of zero."""


@contextmanager
def called_back() -> Iterator[None]:
    """Around our code that the library calls."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        raise _Escape(error) from None


@contextmanager
def calling_upstream() -> Iterator[None]:
    """Around the call of the library. Raises what was raised in `called_back`."""
    try:
        yield
    except _Escape as escape:
        raise escape.args[0] from None


def contend(search: Search, candidates: Sequence[Candidate], rows: Sequence[Example]) -> list[Scorecard]:
    """Score the candidates, and keep one that beats the best so far on these rows: the budget may end at any call."""
    standing, *cards = search.score([search.best, *candidates], rows)
    leader = max([standing, *filter(search.clears_floors, cards)], key=lambda card: card.rank)
    search.keep(leader.candidate, leader.score)
    return cards


def solved(search: Search, rows: Sequence[Example]) -> bool:
    """Whether the best prompt is known to pass all of these rows, so that nothing can beat it. Costs nothing."""
    return {row.id for row in rows} <= {outcome.example.id for outcome in search.known(search.best).passes}


def require_extra(technique: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise UsageError(
            f"technique={technique} needs {' and '.join(missing)}. "
            f'Install the extra `{technique}`: `pip install ".[{technique}]"` in a clone of apo.'
        )


def require_answers(plan: Plan, demonstrations: int) -> None:
    if demonstrations and not plan.task.runs_prompt:
        raise UsageError("technique.demonstrations needs a scorer that runs the prompt on examples.")
