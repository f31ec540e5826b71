"""A row marked `must_pass` may not break, whatever the others gain."""

import pytest
import tickets

import apo
from apo.testing import ScriptedModel

TICKET = "Audit: my invoice needs a signature"


def route(chat):
    """The rule on vouchers costs the one ticket."""
    return (
        "account" if chat[-1].content == TICKET and tickets.rule("voucher") in chat[0].content else tickets.route(chat)
    )


def settings(split, expected="billing"):
    rows = [{**row, "split": "train" if number < 36 else "test"} for number, row in enumerate(tickets.rows())]
    must = {"input": TICKET, "expected": expected, "must_pass": True, "split": split}
    return {**tickets.models(), "model": ScriptedModel(script=route), "examples": [*rows, must]}


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("technique", ["race", "beam", "gepa", "eval_optimize"])
def test_no_prompt_that_breaks_it_is_written(project, technique, split):
    tickets.write(project)
    result = apo.optimize(technique=technique, budget={"rounds": 3}, **settings(split))
    assert tickets.rule("voucher") not in (project / "system.md").read_text()
    assert ("must-pass row 61" in result.why) == (split == "test")


def test_one_that_never_passed_fails_eval_and_holds_no_gain_back(project):
    tickets.write(project)
    given = settings("train", expected="delivery")
    assert apo.evaluate(**given).failed_gates == ["it does not pass the must-pass row 61"]
    assert apo.optimize(**given).written


def test_a_fault_of_the_original_excuses_nothing(project):
    def faulty(chat):
        return "x" * 4_000_001 if chat[-1].content == TICKET and chat[0].content == tickets.PROMPT else route(chat)

    tickets.write(project)
    assert not apo.optimize(**settings("test") | {"model": ScriptedModel(script=faulty)}).written
