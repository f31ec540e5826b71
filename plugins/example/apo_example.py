"""An example plugin for apo: one technique and one judge."""

import dspy
from pydantic import PositiveInt

from apo import Example, Grade, Judge, Plugins, Proposal, Search, Technique, fold, hookimpl


class AddCheck(dspy.Signature):
    """Add one check that a model should make before it answers, so that rows like the failed ones pass."""

    rows: str = dspy.InputField(desc="how the prompt did")
    mistake: str = dspy.OutputField(desc="What the failures have in common.")


class Checklist(Technique):
    """Adds one check each round, aimed at what the best prompt still gets wrong."""

    type = "checklist"

    tries: PositiveInt = 2
    """How many checks a round tries."""

    def run(self, search: Search) -> None:
        for _ in search.rounds():
            [card] = search.score([search.best])
            proposal = Proposal(AddCheck, search.best, {"rows": search.feedback(card)})
            search.score(search.propose([proposal] * self.tries))


class Brief(Judge):
    """The answer must hold the expected text, in few words."""

    type = "brief"

    words: PositiveInt = 12
    """The most words that an answer may have."""

    def grade(self, example: Example, output: str) -> Grade:
        if fold(example.expected) not in fold(output):
            return Grade(0, "the expected text is missing")
        if (count := len(output.split())) > self.words:
            return Grade(0.5, f"the answer is too long: {count} words, and the limit is {self.words}")
        return Grade(1)


@hookimpl
def apo_techniques() -> Plugins:
    return [Checklist]


@hookimpl
def apo_judges() -> Plugins:
    return [Brief]
