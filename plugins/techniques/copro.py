"""COPRO, run by DSPy."""

from itertools import count
from typing import Annotated, Any

from pydantic import Field

from apo import Plugins, Search, Technique, hookimpl

_UNTIL_THE_ROUNDS_END = 10**9


class Copro(Technique):
    """DSPy's COPRO: asks for many rewrites, then for more that beat the scores of the best. It reads no row."""

    type = "copro"

    breadth: Annotated[int, Field(ge=2)] = 10
    """How many prompts a round scores."""

    def run(self, search: Search) -> None:
        from .dspy_bridge import Bridge, private_copy

        bridge, scored = Bridge(search, patience=3), count(1)

        def evaluate(program: Any, devset: Any) -> Any:
            result = bridge.evaluate(program, devset)
            if next(scored) % self.breadth == 0:
                bridge.next_round()
            return result

        upstream = private_copy("copro_optimizer", Evaluate=lambda **settings: evaluate)
        with bridge.running():
            bridge.next_round()
            optimizer = upstream.COPRO(breadth=self.breadth, depth=_UNTIL_THE_ROUNDS_END)
            optimizer.compile(bridge.program, trainset=bridge.examples(search.panel))


@hookimpl
def apo_techniques() -> Plugins:
    return [Copro]
