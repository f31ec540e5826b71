import pytest

import apo


@pytest.fixture
def ask(project):
    """Evaluates a model on these inputs, each of which expects "ok"."""

    def evaluate(model, inputs, prompt="Be brief.", **settings):
        inputs = [f"row {number}" for number in range(inputs)] if isinstance(inputs, int) else inputs
        examples = [{"input": text, "expected": "ok"} for text in inputs]
        return apo.evaluate(prompt=prompt, examples=examples, model=model, judge="exact", **settings)

    return evaluate


@pytest.fixture
def served():
    def settings(server, **options):
        return {"type": "server", "url": server.url, "name": "test", **options}

    return settings
