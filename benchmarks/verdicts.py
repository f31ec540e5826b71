"""Simulated: whether verdicts and intervals tell the truth, and whether `race` stops when nothing can be gained."""

from statistics import fmean

import simulation
from world import SEED_PROMPT


def one_run(kind, seed, cost):
    meter = simulation.meter(kind, seed)
    result = simulation.optimize(meter, cost)
    seed_accuracy = meter.world.accuracy(SEED_PROMPT)
    low, high = result.interval
    return {
        "verdict": result.verdict,
        "checked": result.basis == "sealed",
        "covered": low <= meter.world.accuracy(result.best) - seed_accuracy <= high,
        "change": meter.world.accuracy(result.prompt) - seed_accuracy,
        "spent": meter.cost / cost,
    }


def main():
    arguments = simulation.parser(__doc__, seeds="0:200").parse_args()
    flat = simulation.each(one_run, [("flat", seed, 4000) for seed in arguments.seeds])
    others = [(simulation.WITH_HEADROOM[seed % 3], seed, (500, 1000)[seed % 2]) for seed in arguments.seeds]
    checked = [run for run in flat + simulation.each(one_run, others) if run["checked"]]
    figures = {
        "flat: points gained or lost": fmean(run["change"] for run in flat),
        "flat: % improved": 100 * fmean(run["verdict"] == "improved" for run in flat),
        "flat: % promising": 100 * fmean(run["verdict"] == "promising" for run in flat),
        "flat: % of 4,000 spent, mean": 100 * fmean(run["spent"] for run in flat),
        "flat: % of 4,000 spent, most": 100 * max(run["spent"] for run in flat),
        "runs that read sealed rows": len(checked),
        "% of their intervals that cover the truth": 100 * fmean(run["covered"] for run in checked),
    }
    simulation.show(figures, arguments)


if __name__ == "__main__":
    main()
