import pytest

import apo
from apo.testing import ScriptedModel


@pytest.fixture
def evaluate(project):
    """Evaluates (expected, output) pairs: the task model gives each row its output."""

    def run(pairs, **settings):
        rows = [{"input": f"row {at}", "expected": expected} for at, (expected, _) in enumerate(pairs)]
        model = ScriptedModel(script=lambda chat: pairs[int(chat[-1].content.split()[1])][1])
        return apo.evaluate(prompt="Answer.", examples=rows, model=model, **settings)

    return run


@pytest.fixture
def grade(evaluate):
    """The grade of one output."""
    return lambda expected, output, **settings: evaluate([(expected, output)], **settings).outcomes[0].grade
