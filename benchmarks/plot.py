"""Draw score against cost: python benchmarks/search.py --json | python benchmarks/plot.py docs/images/search.png"""

import json
import sys

import matplotlib.pyplot as plt
from search import COSTS, summary

LINES = {
    "race": ("apo race, final check included", "#1a7f37", "-"),
    "best gepa for each world and cost": ("GEPA, best of six settings at each point", "#8250df", "-"),
    "gepa": ("GEPA, defaults", "#8250df", "--"),
    "best_of_n": ("best of N", "#9a6700", "--"),
    "seed": ("the starting prompt", "#6e7781", ":"),
}

scores = summary(json.load(sys.stdin))
figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
for arm, (label, colour, style) in LINES.items():
    axes.plot(COSTS, scores[arm], style, color=colour, marker="o" if style == "-" else "", label=label)
axes.set(xscale="log", xlabel="Cost: task calls + 10 × optimizer calls", ylabel="True accuracy (%)", title="Simulated")
axes.set_xticks(COSTS, [f"{cost:,}" for cost in COSTS])
axes.minorticks_off()
axes.spines[["top", "right"]].set_visible(False)
axes.grid(axis="y", alpha=0.3)
figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
figure.savefig(sys.argv[1], dpi=110)
