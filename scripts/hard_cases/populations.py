"""Populations whose true values are known, and studies resampled from their participants."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from registry.stats.study import Samples

PARTICIPANTS = 60_000
BIASES = 0.15 * ndtri((np.arange(7) + 0.5) / 7)


@dataclass(frozen=True, eq=False)
class Population:
    participants: np.ndarray
    """Each sample's, numbered from 0 and in order."""
    observed: np.ndarray
    predicted: np.ndarray
    rival: np.ndarray
    """A second model's predictions."""
    limit: float = 0
    sizes: tuple[int, int] = (10, 160)
    """Of the studies that come from it."""

    @cached_property
    def counts(self):
        return np.bincount(self.participants)

    @cached_property
    def starts(self):
        return self.counts.cumsum() - self.counts

    def study(self, random, size):
        drawn = random.integers(len(self.counts), size=size)
        counts = self.counts[drawn]
        participants = np.repeat(np.arange(size), counts)
        offsets = self.starts[drawn] - (counts.cumsum() - counts)
        rows = offsets[participants] + np.arange(len(participants))
        columns = (column[rows] for column in (self.observed, self.predicted, self.rival))
        return Population(participants, *columns, self.limit)

    def samples(self, *, is_limit_known=True):
        return Samples.of(
            predicted=self.predicted,
            observed=self.observed,
            participants=self.participants,
            blq=self.observed < self.limit,
            lloq=self.limit if self.limit and is_limit_known else None,
        )

    def second_model(self):
        return replace(self, predicted=self.rival)

    def censored(self, share):
        return replace(self, limit=float(np.quantile(self.observed, share)))

    def with_outliers(self):
        """2% of the observations are ten times too high or too low."""
        size = len(self.observed)
        factors = np.random.default_rng(0).choice([0.1, 1, 10], size, p=[0.01, 0.98, 0.01])
        return replace(self, observed=self.observed * factors)


def log_normal(random, sd, size):
    return random.lognormal(0, sd, size)


def gamma(random, sd, size):
    """Its upper tail is shorter than the log-normal's, and its lower tail much longer."""
    return random.gamma(sd**-2, sd**2, size)


def simulated(errors, between_sd, bias=0.0):
    """Participants with 1 to 6 samples, whose errors have an SD of 0.2 within each."""
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(PARTICIPANTS), random.integers(1, 7, PARTICIPANTS))
    level = random.normal(0, 0.4, PARTICIPANTS)[ids] - 0.1 * random.uniform(0, 12, len(ids))
    predicted = 18 * np.exp(level)
    error = errors(random, between_sd, PARTICIPANTS)[ids] * errors(random, 0.2, len(ids))
    rival = predicted * random.lognormal(0.1, 0.2, PARTICIPANTS)[ids]
    return Population(ids, predicted * error * np.exp(bias), predicted, rival)


def settings(errors):
    """Lists of populations: alike or differing in bias, with smaller or larger errors."""
    return [
        [simulated(errors, between_sd, bias) for bias in biases]
        for between_sd in (0.3, 0.5)
        for biases in ([0], BIASES)
    ]


def noisy_when_small(errors):
    """Studies of under 40 have three times the SD between participants."""
    return [
        [
            replace(simulated(errors, between_sd, bias), sizes=sizes)
            for between_sd, sizes in ((0.6, (10, 40)), (0.2, (40, 160)))
            for bias in biases
        ]
        for biases in ([0], BIASES)
    ]


def propofol(folder):
    """Each real study as a population: one list for each of the two models."""
    marsh, schnider = (pd.read_csv(folder / f"predictions-{m}.csv") for m in ("marsh", "schnider"))
    assert marsh.observed.equals(schnider.observed), "the two files must have the same rows"
    rows = marsh.assign(rival=schnider.predicted).sort_values("participant", kind="stable")
    studies = [
        Population(
            pd.factorize(study.participant)[0],
            *study[["observed", "predicted", "rival"]].to_numpy().T,
        )
        for _, study in rows.groupby("study")
    ]
    return [studies, [replace(s, predicted=s.rival, rival=s.predicted) for s in studies]]
