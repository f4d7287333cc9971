"""How often 95% intervals cover the truth, from simulated participants to the pooled interval.

Prints the first table of docs/evaluation.md. Usage: python scripts/simulate_studies.py [STUDIES]
"""

import csv
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.polynomial import hermite_e

from registry.domain.metrics import Metric
from registry.stats.pooling import synthesize, textbook
from registry.stats.scales import from_scale
from registry.stats.study import Samples, evaluate, smooth
from registry.stats.study.scaling import on_pooling_scale
from registry.stats.study.statistics import statistic_of
from registry.stats.study.values import can_use

SEEDS = Path(__file__).parents[1] / "seeds" / "built-in" / "metrics.csv"
METRICS = [
    Metric(
        **{key: float(cell) if key == "threshold" else cell for key, cell in row.items() if cell}
    )
    for row in csv.DictReader(SEEDS.read_text(encoding="utf-8").splitlines())
    if not row["name"].endswith(("obs-minus-pred", "coverage-95"))  # Twins of other rows.
]
BETWEEN_SDS = (0.3, 0.5)
SIZES = ((10, 30), (20, 200))
VARYING = ((0, 0), (1, 0), (1, 1))  # Whether the bias, and the spread, differ between studies.
POOL_SIZES = (5, 20)
POOLS = 2000
FIELDS = ("ci_lower", "ci_upper", "scaled", "scaled_variance", "corrected", "participants")


def study(random, participants, between_sd, z=(0, 0)):
    """`z` places the study's bias and spread among those of other studies, in SDs."""
    ids = np.repeat(np.arange(participants), random.integers(1, 7, participants))
    hours = random.uniform(0, 12, len(ids))
    predicted = 18 * np.exp(random.normal(0, 0.4, participants)[ids] - 0.1 * hours)
    own = random.normal(0.15 * z[0], between_sd * np.exp(0.2 * z[1]), participants)
    observed = predicted * np.exp(own[ids] + random.normal(0, 0.2, len(ids)))
    sd = np.hypot(between_sd, 0.2)
    return Samples.of(
        predicted=predicted,
        observed=observed,
        participants=ids,
        hours=hours,
        lower=predicted / np.exp(1.645 * sd),
        upper=predicted * np.exp(1.645 * sd),
        interval_level=0.9,
        npde=np.log(observed / predicted) / sd,
    )


@np.errstate(invalid="ignore")
def truth(between_sd):
    """Each metric on its pooling scale, as a polynomial in z through very large studies."""
    nodes = np.array(list(product(hermite_e.hermegauss(5)[0], hermite_e.hermegauss(3)[0])))
    values = []
    for z in nodes:
        samples = study(np.random.default_rng(0), 150_000, between_sd, z)
        found = (statistic_of(each, samples[can_use(each, samples)]) for each in METRICS)
        values.append(
            [
                on_pooling_scale(metric, statistic.estimate, len(samples))
                for metric, statistic in zip(METRICS, found, strict=True)
            ]
        )
    return np.linalg.solve(terms(nodes), values)


def terms(z):
    return hermite_e.hermevander2d(*np.transpose(z), (4, 2))


def evaluated(random, count, sizes, between_sd, z):
    """Each field of the estimates, with a row per study and a column per metric."""
    results = [
        evaluate(study(random, random.integers(*sizes, endpoint=True), between_sd, z[at]), METRICS)[
            0
        ]
        for at in range(count)
    ]
    return {
        field: np.array([[getattr(each, field) for each in row] for row in results], dtype=float)
        for field in FIELDS
    }


def study_coverage(bank, true_values):
    """A study with no interval counts as a miss."""
    own = np.transpose(
        [from_scale(true_values[:, at], each.scale) for at, each in enumerate(METRICS)]
    )
    return np.mean((bank["ci_lower"] <= own) & (own <= bank["ci_upper"]), axis=0)


def pooled_coverage(random, bank, k, true_means):
    """A column per metric, and four rows.

    They are the coverage of the default route, of modified Hartung-Knapp and of DerSimonian-Laird
    with z on the studies' own variances; then the median width of the first over the second's.
    """
    chosen = random.integers(len(bank["scaled"]), size=(POOLS, k))
    columns = []
    for at, mean in enumerate(true_means):
        pools = {field: column[chosen, at] for field, column in bank.items()}
        own = pools["scaled_variance"]
        scaled, corrected = (np.where(own > 0, pools[f], np.nan) for f in ("scaled", "corrected"))
        smoothed = smooth(own, pools["participants"])
        results = [
            synthesize(corrected, smoothed, pi="z", own_variances=own),
            synthesize(corrected, smoothed, pi="z", ci="modified-hk"),
            textbook(scaled, own)[1],
        ]
        coverage = [np.mean((p.ci_lower <= mean) & (mean <= p.ci_upper)) for p in results]
        widths = [np.nanmedian(p.ci_upper - p.ci_lower) for p in results]
        columns.append([*coverage, widths[0] / widths[1]])
    return np.transpose(columns)


def censored_coverage(random, count, between_sd, limit=6.0):
    """Of the log line's true intercept and slope, with about a quarter of samples censored."""
    line = [metric for metric in METRICS if metric.quantity == "log-line"]
    covered = []
    for _ in range(count):
        samples = study(random, 20, between_sd)
        observed = np.where(samples.observed < limit, np.nan, samples.observed)
        censored = replace(samples, observed=observed, lloq=np.full(len(samples), limit))
        results = zip(evaluate(censored, line)[0], line, strict=True)
        covered.append([each.ci_lower <= metric.ideal <= each.ci_upper for each, metric in results])
    return np.mean(covered, axis=0)


def main(count=1500):
    random = np.random.default_rng(1)
    at_twenty, from_twenty, pooled = [], [], []
    for between_sd in BETWEEN_SDS:
        polynomial = truth(between_sd)
        z = np.zeros((2 * count, 2))
        bank = evaluated(random, len(z), (20, 20), between_sd, z)
        at_twenty.append(study_coverage(bank, terms(z) @ polynomial))
        for sizes, varying in product(SIZES, VARYING):
            z = varying * random.standard_normal((count, 2))
            bank, true_values = (
                evaluated(random, count, sizes, between_sd, z),
                terms(z) @ polynomial,
            )
            if sizes[0] >= 20:
                from_twenty.append(study_coverage(bank, true_values))
            means = true_values.mean(axis=0)
            pooled += [pooled_coverage(random, bank, k, means) for k in POOL_SIZES]
    default, hartung_knapp, conventional, widths = np.swapaxes(pooled, 0, 1)
    columns = {
        "Study of 20, worst": np.min(at_twenty, axis=0),
        "Study of 20 to 200, worst": np.min(from_twenty, axis=0),
        "Pooled, worst": np.min(default, axis=0),
        "Pooled, average": np.mean(default, axis=0),
        "Hartung-Knapp, worst": np.min(hartung_knapp, axis=0),
        "Textbook pool, worst": np.min(conventional, axis=0),
    }
    print("| Metric |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for metric, row in zip(METRICS, np.transpose(list(columns.values())), strict=True):
        print(f"| `{metric.name}` |", " | ".join(f"{100 * share:.1f}" for share in row), "|")
    print(
        f"\nWidth over Hartung-Knapp's: {widths.mean():.3f} on average, {widths.max():.3f} at most"
    )
    censored = 100 * np.min(
        [censored_coverage(random, 2 * count, sd) for sd in BETWEEN_SDS], axis=0
    )
    print(
        "\nCensored log line, study of 20, worst: intercept {:.1f}, slope {:.1f}".format(*censored)
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
