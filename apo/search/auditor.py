"""A model that sees no score and no row rules on whether an edit is a general rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import dspy

from apo.models.gateway import Gateway
from apo.models.question import Question
from apo.prompts.edits import Edit, apply_edits, changed_lines


class AuditEdit(dspy.Signature):
    """You audit one edit to a prompt. Decide whether it states a rule for a whole kind of input, or is fitted to
    one example. Invent five varied inputs that it would apply to: a categorical edit holds on all five."""

    prompt: str = dspy.InputField(desc="the prompt before the edit")
    classes: str = dspy.InputField(desc="the possible answers")
    edit: str = dspy.InputField(desc="the lines removed (-) and added (+)")
    reason: str = dspy.OutputField(desc="Two sentences at most.")
    verdict: Literal["categorical", "row-specific", "unclear"] = dspy.OutputField()


@dataclass(frozen=True)
class Ruling:
    verdict: str
    reason: str

    @property
    def objection(self) -> str | None:
        return None if self.verdict == "categorical" else f"the auditor found it {self.verdict}: {self.reason}"


def audit_edits(gateway: Gateway, edits: Sequence[tuple[str, Edit]], classes: Sequence[str]) -> list[Ruling]:
    """One ruling for each pair of a text and an edit to it. With no readable reply, an edit is `unclear`."""
    questions = [
        Question(
            AuditEdit,
            {"prompt": text, "classes": "\n".join(classes), "edit": changed_lines(text, apply_edits(text, [edit]))},
        )
        for text, edit in edits
    ]
    answers = gateway.ask("optimizer", questions, sample="audit")
    return [
        Ruling("unclear", answer) if isinstance(answer, str) else Ruling(answer["verdict"], answer["reason"])
        for answer in answers
    ]
