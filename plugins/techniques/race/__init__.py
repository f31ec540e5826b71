"""Small edits from grouped failures, each raced against the prompt on few rows."""

import dspy

from apo import Heat, Plugins, Proposal, Search, Technique, hookimpl


class Mend(dspy.Signature):
    """Mend the prompt so that rows like the failed ones pass."""

    rows: str = dspy.InputField()


class Race(Technique):
    """Small edits from grouped failures, each raced against the prompt on few rows. The cheapest, and the default."""

    type = "race"

    def run(self, search: Search) -> None:
        search.keep(search.original)
        for _ in search.rounds():
            [card] = search.score([search.best], search.panel)
            if not card.failures:
                return
            children = search.propose([Proposal(Mend, search.best, {"rows": search.feedback(card)})])
            for heat in search.race(search.best, [Heat(child, search.rows) for child in children])[:1]:
                search.keep(heat.child)


@hookimpl
def apo_techniques() -> Plugins:
    return [Race]
