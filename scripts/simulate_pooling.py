"""Coverage and width of the pooled intervals on simulated studies: the tables of docs/pooling.md.

Run: python scripts/simulate_pooling.py
"""

from collections import defaultdict
from itertools import product

import numpy as np

from registry.stats.pooling import bootstrap, synthesize

POOLS = 10_000
STUDIES, I2 = (3, 5, 10, 20), (0, 0.3, 0.6, 0.9)
DOMINANCE = (25, 100)
METHODS = {
    ("ci", "DerSimonian-Laird with z"): {"method": "dl", "ci": "z"},
    ("ci", "REML with z"): {"ci": "z"},
    ("ci", "Hartung-Knapp"): {"ci": "hk"},
    ("ci", "Modified Hartung-Knapp"): {"ci": "modified-hk"},
    ("ci", "**Confidence distribution**"): {},
    ("pi", "REML with z"): {"ci": "z", "pi": "z"},
    ("pi", "Hartung-Knapp, t with k − 1 df"): {"ci": "hk", "pi": "t-k-1"},
    ("pi", "Hartung-Knapp, t with k − 2 df"): {"ci": "hk", "pi": "t-k-2"},
    ("pi", "**Confidence distribution**"): {},
}


def simulate(random, pools, k, i2, sizes):
    """Estimates of a true mean of zero, their variances, and a new setting's true value."""
    participants = np.full((pools, k), 50.0)
    if sizes == "uneven":
        participants = 10 * 20 ** random.random((pools, k))
    elif sizes != "even":  # One study is that many times the size of each other.
        participants[:, 0] *= sizes
    typical = (k - 1) / (participants.sum(1) - (participants**2).sum(1) / participants.sum(1))
    tau2 = typical * i2 / (1 - i2)
    v = 1 / participants
    return random.normal(0, np.sqrt(v + tau2[:, None])), v, random.normal(0, np.sqrt(tau2))


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def measure(random, sizes):
    """Each method's coverage and median width in every setting."""
    coverage, width = defaultdict(list), defaultdict(list)
    for setting in product(STUDIES, I2, sizes):
        y, v, new = simulate(random, POOLS, *setting)
        for (kind, name), options in METHODS.items():
            pooled, truth = synthesize(y, v, **options), {"ci": 0, "pi": new}[kind]
            lower, upper = getattr(pooled, f"{kind}_lower"), getattr(pooled, f"{kind}_upper")
            coverage[kind, name].append(np.mean((lower <= truth) & (truth <= upper)))
            width[kind, name].append(np.median(upper - lower))
    return coverage, width


def intervals(random):
    coverage, width = measure(random, ("even", "uneven"))
    dominated = [measure(random, (times,))[0] for times in DOMINANCE]
    for kind, title in {"ci": "For the mean", "pi": "For a new setting"}.items():
        rows = []
        for method in (method for method in METHODS if method[0] == kind):
            shares = [min(coverage[method]), np.mean(coverage[method])]
            shares += [min(found[method]) for found in dominated]
            relative = np.divide(width[method], width[kind, "REML with z"])
            ratios = relative.reshape(len(STUDIES), -1).mean(1)
            rows.append([method[1], *map("{:.1%}".format, shares), *map("{:.2f}".format, ratios)])
        header = [title, "Worst", "Mean", *(f"One {times}×" for times in DOMINANCE)]
        table([*header, *(f"Width, k = {k}" for k in STUDIES)], rows)
    default, plain = ("ci", "**Confidence distribution**"), ("ci", "Modified Hartung-Knapp")
    ratios = np.divide(width[default], width[plain])
    print(f"Width over modified Hartung-Knapp's: {ratios.mean():.3f}, at most {ratios.max():.3f}\n")


def bootstraps(random, pools=2_000, sizes=(3, 5, 10, 15, 20, 30)):
    """With reported figures, so that only studies are resampled."""
    coverage = []
    for k in sizes:
        y, v, _ = simulate(random, pools, k, 0.6, "uneven")
        results = (
            bootstrap(y[i], v[i], replicates=[None] * k, draws=1000, seed=i) for i in range(pools)
        )
        coverage.append(np.mean([each.ci_lower <= 0 <= each.ci_upper for each in results]))
    table(["Studies", *map(str, sizes)], [["Coverage", *(f"{share:.0%}" for share in coverage)]])


if __name__ == "__main__":
    intervals(np.random.default_rng(1))
    bootstraps(np.random.default_rng(2))
