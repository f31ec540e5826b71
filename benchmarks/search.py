"""Simulated: the true accuracy of the prompt that each search leaves the user with, at each cost."""

import json
from statistics import fmean

import rivals
import simulation
from world import KINDS, SEED_PROMPT

COSTS = (500, 1000, 2000, 4000, 8000)


def one_world(kind, seed):
    """{arm: {cost: accuracy}}. Each arm and each run of `race` gets a world of its own, with nothing answered yet."""
    world = simulation.meter(kind, seed).world
    trails = {"best_of_n": rivals.run_best_of_n(simulation.meter(kind, seed), seed, max(COSTS))}
    trails |= {
        name: rivals.run_gepa(name, simulation.meter(kind, seed), seed, max(COSTS)) for name in rivals.GEPA_SETTINGS
    }
    prompts = {
        "seed": dict.fromkeys(COSTS, SEED_PROMPT),
        "race": {cost: simulation.optimize(simulation.meter(kind, seed), cost).prompt for cost in COSTS},
        **{name: {cost: rivals.at_cost(trail, cost) for cost in COSTS} for name, trail in trails.items()},
    }
    return {arm: {cost: world.accuracy(prompt) for cost, prompt in by_cost.items()} for arm, by_cost in prompts.items()}


def summary(table):
    """{arm: [accuracy at each cost]}, as the mean of the worlds with headroom."""
    worlds = [
        {arm: list(by_cost.values()) for arm, by_cost in table[kind].items()} for kind in simulation.WITH_HEADROOM
    ]
    for arms in worlds:
        arms["best gepa for each world and cost"] = list(map(max, *(arms[name] for name in rivals.GEPA_SETTINGS)))
    return {arm: [fmean(scores) for scores in zip(*(arms[arm] for arms in worlds), strict=True)] for arm in worlds[0]}


def main():
    arguments = simulation.parser(__doc__, seeds="0:20").parse_args()
    table = {}
    for kind in KINDS:
        runs = simulation.each(one_world, [(kind, seed) for seed in arguments.seeds])
        table[kind] = {arm: {cost: fmean(run[arm][cost] for run in runs) for cost in COSTS} for arm in runs[0]}
    if arguments.json:
        print(json.dumps(table))
        return
    flat = {arm: list(by_cost.values()) for arm, by_cost in table["flat"].items()}
    for title, arms in {"simulated, worlds with headroom": summary(table), "simulated, flat": flat}.items():
        print(f"{title:36}", *(f"{cost:6}" for cost in COSTS))
        for arm, scores in arms.items():
            print(f"  {arm:34}", *(f"{score:6.1f}" for score in scores))


if __name__ == "__main__":
    main()
