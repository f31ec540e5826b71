"""How often the interval covers the true difference, in simulated worlds.

    python tests/scoring/interval_coverage.py [RUNS]

A world is a large population of rows, each with an outcome before and after. A run draws rows from it.
"""

import sys
from math import comb
from random import Random

from apo import Example, Grade, Outcome, Reply, compare
from apo.plugins.metrics.classes import F1, BalancedAccuracy, MacroF1
from apo.plugins.metrics.mean import Mean
from apo.plugins.metrics.numeric import Rmse
from apo.plugins.metrics.ordinal import Kappa

POPULATION = 4000


def outcome(value, expected=None, answer=None, id="1"):
    return Outcome(Example(id, id, expected), Reply(), Grade(value, answer=answer))


def graded(shift, noise, ruined=0.0):
    def row(random):
        old = random.uniform(0.3, 0.9)
        new = 0 if random.random() < ruined else min(1, max(0, old + random.gauss(shift, noise)))
        return outcome(old), outcome(new)

    return row


def labelled(shares, accuracy, fixes, breaks=0.03):
    """`fixes` is, for each class, the chance that a wrong answer is put right."""
    labels = [str(number) for number in range(len(shares))]

    def row(random):
        (label,) = random.choices(labels, shares)
        wrong = random.choice([other for other in labels if other != label])
        if random.random() < accuracy:
            answers = label, wrong if random.random() < breaks else label
        else:
            answers = wrong, label if random.random() < fixes[int(label)] else wrong
        return tuple(outcome(float(answer == label), label, answer) for answer in answers)

    return row


def numeric(random):
    number = random.randint(0, 100)
    errors = random.gauss(0, 15), random.gauss(0, 60 if random.random() < 0.05 else 5)
    return tuple(outcome(float(round(error) == 0), number, number + round(error)) for error in errors)


SKEWED = [40, 30, 15, 10, 5]
WORLDS = {
    "graded, noisy gain": (Mean(), graded(0.1, 0.25)),
    "graded, steady gain with rare ruin": (Mean(), graded(0.05, 0.01, ruined=0.08)),
    "macro F1, even classes": (MacroF1(), labelled([1] * 4, 0.5, [0.5] * 4, breaks=0.3)),
    "macro F1, no change but in the rarest class": (MacroF1(), labelled(SKEWED, 0.4, [0, 0, 0, 0, 1], breaks=0)),
    "macro F1, 12 classes, large gain": (MacroF1(), labelled([1 / k for k in range(1, 13)], 0.3, [0.9] * 12)),
    "F1, 10% positive": (F1(positive="1"), labelled([9, 1], 0.8, [0.8, 0.8])),
    "balanced accuracy, skewed": (BalancedAccuracy(), labelled(SKEWED, 0.5, [0, 0, 0.5, 1, 1])),
    "kappa": (Kappa(), labelled(SKEWED, 0.5, [0.5] * 5, breaks=0.2)),
    "RMSE, rare large errors": (Rmse(), numeric),
}


def simulated(world, rows, runs):
    """The share of runs whose interval covers the truth, and the interval's mean width."""
    metric, draw = WORLDS[world]
    random = Random(rows)
    population = [draw(random) for _ in range(POPULATION)]
    before, after = zip(*population, strict=True)
    metric = metric.fit([row.example for row in before])
    truth = metric.score(after) - metric.score(before)
    intervals = [compare(*zip(*random.choices(population, k=rows), strict=True), metric).interval for _ in range(runs)]
    covered = sum(low <= truth <= high for low, high in intervals)
    return covered / runs, sum(high - low for low, high in intervals) / runs


def lowest_pass_fail(rows, step):
    """The lowest exact coverage of pass/fail rows, over a grid of the percentages fixed and broken."""
    passed, failed = outcome(1), outcome(0)
    tables = []
    for fixed in range(rows + 1):
        for broken in range(rows + 1 - fixed):
            same = rows - fixed - broken
            before = [failed] * fixed + [passed] * (broken + same)
            after = [passed] * (fixed + same) + [failed] * broken
            ways = comb(rows, fixed) * comb(rows - fixed, broken)
            tables.append((fixed, broken, same, ways, *compare(before, after, Mean()).interval))
    return min(
        sum(
            ways * (up / 100) ** fixed * (down / 100) ** broken * ((100 - up - down) / 100) ** same
            for fixed, broken, same, ways, low, high in tables
            if low <= up - down <= high
        )
        for up in range(0, 101, step)
        for down in range(0, min(up, 100 - up) + 1, step)
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    sizes = 20, 50, 100
    print("pass/fail, exact, lowest", *(f"{100 * lowest_pass_fail(rows, 1):.1f}" for rows in sizes), sep=" | ")
    for world in WORLDS:
        cells = [
            f"{100 * share:.1f} ({width:.0f})" for rows in sizes for share, width in [simulated(world, rows, runs)]
        ]
        print(world, *cells, sep=" | ", flush=True)
