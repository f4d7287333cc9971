"""How often 95% intervals cover the truth on hard data: the last table of docs/evaluation.md.

Usage: python -m scripts.hard_cases FOLDER [STUDIES [WORDS]]

FOLDER holds the propofol predictions that seeds/propofol/README.md describes. STUDIES is the number
drawn in each setting, and WORDS keeps the rows that have them.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from scripts.hard_cases import figures, populations
from scripts.hard_cases.designs import one_study, pooled, pooled_over_all_sizes, study_of_20
from scripts.hard_cases.figures import from_rows, two_models
from scripts.simulate_studies import METRICS

BY_NAME = {metric.name: metric for metric in METRICS}
PAPERS = figures.paper_with_se, figures.paper_with_interval


def as_they_are(errors, real):
    return populations.settings(errors) if errors else real


def censored(errors, real):
    return [
        [population.censored(share) for population in setting]
        for setting in as_they_are(errors, real)
        for share in (0.1, 0.3)
    ]


def most_censored(errors, real):
    """30% censored, and of the simulated settings only those with the larger errors."""
    return censored(errors, real)[1::2][-2:]


def with_outliers(errors, real):
    settings = populations.settings(errors) if errors else []
    return [[population.with_outliers() for population in setting] for setting in settings]


def noisy_when_small(errors, real):
    return populations.noisy_when_small(errors) if errors else []


def too_high(errors, real):
    """One study's model, scaled to a true fold error of 1.3, with 30% of samples censored."""
    fold = BY_NAME["average-fold-error"]
    every = [each for setting in as_they_are(errors, real) for each in setting]
    chosen = every if not errors else [populations.simulated(errors, sd) for sd in (0.3, 0.5)]
    factors = (1.3 / np.exp(figures.true_value(population, fold)) for population in chosen)
    scaled = [
        replace(population, predicted=population.predicted * factor).censored(0.3)
        for population, factor in zip(chosen, factors, strict=True)
    ]
    return [[population] for population in scaled] if errors else [scaled]


ROWS = [
    ("10 to 30% censored, one study", "average-fold-error", censored, one_study, [from_rows]),
    ("10 to 30% censored", "average-fold-error", censored, pooled, [from_rows]),
    ("30% censored", "median-relative-error", most_censored, pooled, [from_rows]),
    ("30% censored", "within-30", most_censored, pooled, [from_rows]),
    ("30% censored", "mean-relative-error", most_censored, pooled, [from_rows]),
    ("30% censored, a study of 20", "calibration-slope", most_censored, study_of_20, [from_rows]),
    ("From papers", "mean-error", as_they_are, pooled, PAPERS),
    ("From papers", "rmse", as_they_are, pooled, PAPERS),
    ("From papers", "relative-rmse", as_they_are, pooled, PAPERS),
    (
        "Papers that took samples as independent",
        "rmse",
        as_they_are,
        pooled,
        [figures.paper_with_independent_samples],
    ),
    (
        "Papers that clustered, but are not marked so",
        "rmse",
        as_they_are,
        pooled,
        [figures.paper_that_does_not_say],
    ),
    ("A study of 20", "calibration-slope", as_they_are, study_of_20, [from_rows]),
    ("2% tenfold outliers, one study", "mean-error", with_outliers, one_study, [from_rows]),
    ("Two models, one study", "relative-rmse", as_they_are, one_study, [two_models]),
    ("Two models", "relative-rmse", as_they_are, pooled, [two_models]),
    ("Small studies noisier", "mean-error", noisy_when_small, pooled_over_all_sizes, [from_rows]),
    ("Small studies noisier, sizes at random", "mean-error", noisy_when_small, pooled, [from_rows]),
    ("As they are", "mean-relative-error", as_they_are, pooled, [from_rows]),
    ("As they are", "rmse", as_they_are, pooled, [from_rows]),
    ("2% tenfold outliers", "rmse", with_outliers, pooled, [from_rows]),
]


def cases(settings, design, methods, metric, count):
    """The plain and the default outcome in each case."""
    random = np.random.default_rng(1)
    return [
        pair
        for setting in settings
        for method in methods
        for pair in design(random, setting, method, BY_NAME[metric], count)
    ]


def coverage(pairs):
    """The worst coverage; where cautions matter, also that of covering or warning."""
    if not pairs:
        return ""
    plain, default = np.min([[each.covers.mean() for each in pair] for pair in pairs], axis=0)
    honest = min(np.mean(outcome.covers | outcome.warns) for _, outcome in pairs)
    cell = f"{100 * plain:.1f} → {100 * default:.1f}"
    return f"{cell} ({100 * honest:.1f})" if honest > default + 0.01 else cell


def width(pairs):
    ratios = [np.nanmedian(default.width) / np.nanmedian(plain.width) for plain, default in pairs]
    return f"{np.mean(ratios):.2f}"


def most_often(pairs, event):
    shares = np.max([[getattr(each, event).mean() for each in pair] for pair in pairs], axis=0)
    return "{:.1f} → {:.1f}".format(*100 * shares)


def main(folder, count=2000, words=""):
    real = populations.propofol(Path(folder))
    families = populations.log_normal, populations.gamma, None
    warned = {}
    show = partial(print, "|", end=" |\n", flush=True)
    show("Setting | Metric | Log-normal | Gamma | Propofol | Width")
    show("--- | --- | --: | --: | --: | --:")
    for label, metric, settings, design, methods in ROWS:
        if words in f"{label} {metric}":
            found = [
                cases(settings(e, real), design, methods, metric, int(count)) for e in families
            ]
            widths = "" if two_models in methods else width(found[0])
            show(" | ".join([label, f"`{metric}`", *map(coverage, found), widths]))
            if label == "As they are":
                warned[metric] = [most_often(pairs, "warns").split()[-1] for pairs in found]
            figures.true_value.cache_clear()
    for metric, shares in warned.items():
        print(f"\nPools of {metric} with a caution, at most:", *shares, sep="  ")
    if words in "passes":
        fold = [from_rows], "average-fold-error", int(count)
        found = [cases(too_high(errors, real), pooled, *fold) for errors in families]
        print("\n30% too high passes:", *(most_often(pairs, "passes") for pairs in found), sep="  ")


if __name__ == "__main__":
    main(*sys.argv[1:])
