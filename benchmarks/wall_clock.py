"""Simulated: seconds to the same true score, with 16 calls in flight, task calls of 0.2 s and optimizer calls of 2 s.

`race` gets a cost of 500, and its time includes the final check. Each GEPA setting runs until its mean over the
seeds and worlds reaches `race`'s mean; one that has not by a cost of 4,000 is given with the score that it had.
"""

from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from statistics import fmean
from time import monotonic

import rivals
import simulation

DELAYS = {"task_seconds": 0.2, "optimizer_seconds": 2.0}
IN_FLIGHT, RACE_COST, GEPA_COST = 16, 500, 4000


def time_race(kind, seed):
    meter, began = simulation.meter(kind, seed, **DELAYS), monotonic()
    prompt = simulation.optimize(meter, RACE_COST, concurrency=IN_FLIGHT).prompt
    return monotonic() - began, meter.world.accuracy(prompt)


def time_gepa(name, worlds):
    """The mean true accuracy after each second. The worlds run side by side, since they mostly sleep."""
    meters = [simulation.meter(kind, seed, **DELAYS) for kind, seed in worlds]
    with ThreadPoolExecutor(len(worlds)) as pool:
        trails = list(
            pool.map(lambda meter, world: rivals.run_gepa(name, meter, world[1], GEPA_COST, IN_FLIGHT), meters, worlds)
        )
    scored = [
        [(step.seconds, meter.world.accuracy(step.prompt)) for step in trail]
        for meter, trail in zip(meters, trails, strict=True)
    ]
    last = int(max(trail[-1][0] for trail in scored)) + 1
    return [fmean([score for at, score in trail if at <= second][-1] for trail in scored) for second in range(last + 1)]


def main():
    arguments = simulation.parser(__doc__, seeds="0:4").parse_args()
    worlds = [(kind, seed) for kind in simulation.WITH_HEADROOM for seed in arguments.seeds]
    seconds, score = map(fmean, zip(*simulation.each(time_race, worlds), strict=True))
    figures = {"race: score": score, "race: seconds": seconds}
    with ProcessPoolExecutor(len(rivals.GEPA_SETTINGS)) as pool:
        curves = pool.map(time_gepa, rivals.GEPA_SETTINGS, [worlds] * len(rivals.GEPA_SETTINGS))
        for name, curve in zip(rivals.GEPA_SETTINGS, curves, strict=True):
            reached = next((second for second, mean in enumerate(curve) if mean >= score), len(curve) - 1)
            figures |= {
                f"{name}: score": curve[reached],
                f"{name}: seconds": reached,
                f"{name}: times race's": reached / seconds,
            }
            figures[f"{name}: score in twice race's time"] = curve[round(2 * seconds)]
    simulation.show(figures, arguments)


if __name__ == "__main__":
    main()
