"""GEPA (Agrawal and others, 2025), run by the `gepa` package."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import dspy
from pydantic import PositiveInt

from apo import Candidate, Example, Plugins, Proposal, Scorecard, Search, Technique, hookimpl

from .upstream import called_back, calling_upstream, solved

_Program = Mapping[str, str]


class Gepa(Technique):
    """Upstream GEPA: reflects on a few rows, and validates each child that beats its parent there."""

    type = "gepa"

    minibatch: PositiveInt = 3
    """How many rows each reflection reads, and its child is first tried on."""
    validation_rows: PositiveInt | None = None
    """How many rows a child is validated on. By default, as many as leave room for about 24 validations."""
    selection: Literal["pareto", "current_best", "epsilon_greedy", "top_k_pareto"] = "pareto"
    """How a parent is chosen."""
    parents: PositiveInt = 1
    """How many parents a round takes."""
    mutations: PositiveInt = 1
    """How many children a round asks of each parent."""
    patience: PositiveInt = 50
    """How many rounds may pass without a new best."""

    def run(self, search: Search) -> str | None:
        from gepa import optimize
        from gepa.strategies.proposal_sampling import PxNSampling

        search.keep(search.original)
        validation = list(search.rows[: self.validation_rows or len(search.panel)])
        rest = search.rows[len(validation) :]
        training = list(rest if len(rest) >= len(validation) else search.rows)
        adapter: Any = _Adapter(search, validation)
        rounds = search.rounds(self.patience)
        with calling_upstream():
            optimize(
                seed_candidate={"prompt": search.original.text},
                trainset=training,
                valset=validation,
                adapter=adapter,
                reflection_strategy=adapter,
                logger=adapter,
                reflection_minibatch_size=min(self.minibatch, len(training)),
                candidate_selection_strategy=self.selection,
                sampling_strategy=PxNSampling(self.parents, self.mutations),
                stop_callbacks=[lambda gepa_state: solved(search, validation) or next(rounds, None) is None],
                track_best_outputs=False,
                seed=search.settings.seed,
            )
        return search.stopped_by or "perfect"


class _Adapter:
    """GEPA's adapter, reflection model and logger."""

    propose_new_texts = None

    def __init__(self, search: Search, validation: Sequence[Example]) -> None:
        self._search, self._validation = search, validation
        self._candidates = {search.original.text: search.original}

    def evaluate(self, batch: Sequence[Example], candidate: _Program, capture_traces: bool = False) -> Any:
        return self.batch_evaluate([(candidate, batch)])[0]

    @called_back()
    def batch_evaluate(self, items: Sequence[tuple[_Program, Sequence[Example]]]) -> list[Any]:
        from gepa import EvaluationBatch

        entries = [(self._candidate(program), rows) for program, rows in items]
        cards = self._search.score_each(entries)
        if validated := [candidate for candidate, rows in entries if rows == self._validation]:
            self._search.contend(validated, self._validation)
        return [EvaluationBatch(list(card.outcomes), _values(card), list(card.outcomes)) for card in cards]

    @called_back()
    def make_reflective_dataset(self, candidate: _Program, batch: Any, components: Sequence[str]) -> Any:
        return {"prompt": [{"examples": self._search.describe(batch.trajectories)}]}

    def reflect(self, *job: Any) -> Any:
        return self.reflect_many([job])[0]

    @called_back()
    def reflect_many(self, jobs: Sequence[Any]) -> list[Any]:
        from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal

        proposals = [
            Proposal(_reflection(), self._candidate(program), dataset["prompt"][0], rewrite=True)
            for program, dataset, _ in jobs
        ]
        children = self._search.propose_each(proposals)
        self._candidates |= {child.text: child for child in children if child}
        return [(ReflectionProposal({"prompt": child.text} if child else {}), self) for child in children]

    def log(self, message: str) -> None:
        """The journal has it all."""

    def _candidate(self, program: _Program) -> Candidate:
        return self._candidates[program["prompt"]]


def _values(card: Scorecard) -> list[float]:
    """GEPA has no unscored row. As in `Scorecard.rank`, one earns nothing."""
    return [outcome.value or 0.0 for outcome in card.outcomes]


@cache
def _reflection() -> "type[dspy.Signature]":
    """Upstream's own wording, less the paragraphs that lay out the request and the reply."""
    from gepa.strategies.instruction_proposal import InstructionProposalSignature

    class Reflect(dspy.Signature):
        examples: str = dspy.InputField(desc="inputs, the assistant's responses to them, and feedback")

    paragraphs = InstructionProposalSignature.default_prompt_template.split("\n\n")
    return Reflect.with_instructions("\n\n".join(text for text in paragraphs if "```" not in text))


@hookimpl
def apo_techniques() -> Plugins:
    return [Gepa]
