"""The searches that `race` is measured against, each run on a metered world.

None of them depends on the budget, so one run gives a trail: the prompt that it would hand back at each cost.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import gepa
from gepa.core.adapter import EvaluationBatch
from gepa.strategies.proposal_sampling import PxNSampling
from world import SEED_PROMPT

ROWS = 300
GEPA_SETTINGS = {
    "gepa": (100, {}),
    "gepa_pxn": (100, {"sampling_strategy": PxNSampling(2, 2)}),
    "gepa_val40": (40, {}),
    "gepa_mb16": (100, {"reflection_minibatch_size": 16}),
    "gepa_mb16_greedy": (100, {"reflection_minibatch_size": 16, "candidate_selection_strategy": "current_best"}),
    "gepa_mb16_greedy_val50": (50, {"reflection_minibatch_size": 16, "candidate_selection_strategy": "current_best"}),
}


@dataclass(frozen=True)
class Step:
    cost: int
    seconds: float
    prompt: str


def at_cost(trail, cost):
    return [step for step in trail if step.cost <= cost][-1].prompt


def run_gepa(name, meter, seed, most, in_flight=1):
    """Upstream GEPA with its own reflection request. With `in_flight`, all that it batches runs side by side."""
    validation, options = GEPA_SETTINGS[name]
    rows, trail, began = meter.world.examples[:ROWS], [Step(0, 0, SEED_PROMPT)], time.monotonic()

    def spent(state):
        scores = state.program_full_scores_val_set
        trail.append(
            Step(meter.cost, time.monotonic() - began, state.program_candidates[scores.index(max(scores))]["prompt"])
        )
        return meter.cost >= most

    with ThreadPoolExecutor(in_flight) as pool:
        models = _GepaModels(meter, pool.map if in_flight > 1 else map)
        gepa.optimize(
            {"prompt": SEED_PROMPT},
            rows[:-validation],
            rows[-validation:],
            adapter=models,
            reflection_lm=models,
            stop_callbacks=spent,
            logger=models,
            seed=seed,
            **options,
        )
    return trail


def run_best_of_n(meter, seed, most):
    """Revise the seed prompt from 16 random rows, again and again, and keep the best on 100 others."""
    rows, rng = meter.world.examples[:ROWS], random.Random(seed)

    def score(prompt):
        return sum(meter.answer(prompt, row["input"]) == row["expected"] for row in rows[-100:])

    best, trail = score(SEED_PROMPT), [Step(0, 0, SEED_PROMPT)]
    while meter.cost < most:
        shown = [f"{row['input']}: {meter.answer(SEED_PROMPT, row['input'])}" for row in rng.sample(rows[:-100], 16)]
        prompt = meter.revise(SEED_PROMPT, "\n".join(shown))
        if (hits := score(prompt)) > best:
            best = hits
            trail.append(Step(meter.cost, 0, prompt))
    return trail


class _GepaModels:
    """GEPA's adapter, reflection model and logger."""

    propose_new_texts = None

    def __init__(self, meter, each):
        self._meter, self._each = meter, each

    def evaluate(self, batch, candidate, capture_traces=False):
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items):
        jobs = [(candidate["prompt"], row["input"]) for candidate, batch in items for row in batch]
        answers = iter(self._each(lambda job: self._meter.answer(*job), jobs))
        results = [[(row, next(answers)) for row in batch] for _, batch in items]
        return [
            EvaluationBatch(
                [answer for _, answer in pairs], [float(answer == row["expected"]) for row, answer in pairs], pairs
            )
            for pairs in results
        ]

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        records = [
            {"Input": row["input"], "Output": answer, "Feedback": f"Expected {row['expected']}."}
            for row, answer in eval_batch.trajectories
        ]
        return {"prompt": records}

    def __call__(self, request):
        prompt = request.split("```")[1].strip() + "\n"
        return f"```\n{self._meter.revise(prompt, request)}```"

    def batch_complete(self, chats, **_):
        return list(self._each(lambda chat: self(chat[-1]["content"]), chats))

    def log(self, message):
        pass
