"""Changes that are computed from the learning rows. They need no optimizer model."""

import json
from collections.abc import Callable, Sequence

from apo import Candidate, Edit, Example, Heat, Scorecard, Search, as_text, audit, fold

from ...judges.number import is_number
from .casebook import Casebook

_JSON_TYPES = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
_OFTEN = 0.15  # of the rows tried
_PLAY_OFF_ROWS, _PLAY_OFFS_IN_A_BUDGET = (12, 100), 12


def state_the_shape(search: Search, book: Casebook) -> Candidate | None:
    """The champion, told what form its answers take, if that measures better."""
    misspelt = {row for finding in audit(book.rows).findings if finding.kind == "spelling" for row in finding.rows}
    sound = {fold(row.expected) for row in book.rows if row.id not in misspelt}
    labels = [label for label in search.labels if fold(label) in sound]
    statements = _shape_statements(search.known(search.best), labels, book.rows)
    children = [
        search.extend(search.best, text, "States the form of the answer, as the examples show it.")
        for text in statements
    ]
    winners = search.race(search.best, [Heat(child, book.rows) for child in children if child])
    if len(winners) < 2:
        return winners[0].child if winners else None
    # Wording can matter as much as the statement itself.
    rows = min(
        max(_PLAY_OFF_ROWS[0], search.rows_left // _PLAY_OFFS_IN_A_BUDGET),
        _PLAY_OFF_ROWS[1],
        search.rows_left // len(winners),
    )
    return max(search.score([heat.child for heat in winners], book.rows[:rows]), key=lambda card: card.rank).candidate


def demonstrate(search: Search, book: Casebook, count: int) -> Candidate | None:
    """The champion with some of its failures as worked examples, if that measures better on the other rows."""
    groups = search.groups(search.known(search.best).failures)
    failures = [group[index].example for index in range(count) for group in groups if index < len(group)]
    shown = [row for row in failures if row.expected is not None][:count]
    text = "\n\n".join(["Examples:", *(f"Input: {row.text}\nAnswer: {as_text(row.expected)}" for row in shown)])
    child = (
        search.extend(search.best, text, "Adds rows that it got wrong, as examples.", may_quote=True) if shown else None
    )
    others = [row for row in book.rows if row not in shown]
    return child if child and search.race(search.best, [Heat(child, others)]) else None


def without(search: Search, edit: Edit, rows: Sequence[Example]) -> Candidate | None:
    """The champion less a rule that it once gained, if the rows that the rule was for do as well without it."""
    text = search.best.text.removesuffix("\n") + "\n"
    if edit.start != edit.end or text.count(edit.text) != 1:
        return None
    start = text.index(edit.text)
    child = search.combine(search.best, [Edit(start, start + len(edit.text), "")], "Removes a rule that earns nothing.")
    if child is None:
        return None
    heat = Heat(child, rows)
    search.advance(search.best, [(heat, len(rows))])
    return child if heat.lead >= 0 else None


def _shape_statements(card: Scorecard, labels: Sequence[str], rows: Sequence[Example]) -> list[str]:
    """Ways to say what form an answer takes, if the answers often miss it or the prompt leaves it out.

    A stray miss is left to the optimizer: a statement that changes little takes many rows to judge.
    """
    answers = [row.expected for row in rows if row.expected is not None]
    prompt, outputs = fold(card.candidate.text), [failure.output for failure in card.failures]
    if not answers or not outputs:
        return []

    def often_missed(fits: Callable[[str], bool]) -> bool:
        return sum(not fits(output) for output in outputs) >= _OFTEN * len(card.outcomes)

    if labels:
        known = set(map(fold, labels))
        statements = [
            f"Answer with exactly one of these labels, and nothing else: {', '.join(labels)}.",
            f"Choose from {', '.join(labels[:-1])} or {labels[-1]}.",
            "Reply with one of these options:\n" + "\n".join(f"- {label}" for label in labels),
        ]
        if often_missed(lambda output: fold(output) in known):
            return statements
        return [] if all(label in prompt for label in known) else statements[:1]
    if all(isinstance(answer, dict) for answer in answers):
        kinds = {
            key: _JSON_TYPES[type(value)]
            for answer in answers
            for key, value in answer.items()
            if type(value) in _JSON_TYPES
        }
        if often_missed(lambda output: output.lstrip().startswith("{")) or any(
            fold(key) not in prompt for key in kinds
        ):
            keys = ", ".join(f"{json.dumps(key, ensure_ascii=False)} ({kind})" for key, kind in kinds.items())
            return [f"Answer with one JSON object and nothing else, not even a code fence. Its keys are {keys}."]
    if all(isinstance(answer, list) for answer in answers) and often_missed(
        lambda output: output.lstrip().startswith("[")
    ):
        return ["Answer with one JSON list and nothing else, not even a code fence."]
    if all(map(is_number, answers)) and often_missed(is_number):
        return ["Answer with the number alone."]
    return []
