"""A bootstrap that keeps the study structure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from registry.domain.errors import InvalidValue
from registry.domain.options import Method
from registry.stats.draws import Draws
from registry.stats.pooling.inference import Rules, pooled_mean
from registry.stats.pooling.model import BLOCK, Indices
from registry.stats.pooling.studies import Batch, numbers
from registry.stats.scales import Floats

ENOUGH = 20
"""Independent studies; with fewer the interval runs well short (see docs/pooling.md)."""


@dataclass(frozen=True)
class Bootstrap:
    ci_lower: float
    ci_upper: float
    se: float
    draws: int
    note: str | None


def bootstrap(
    estimates: ArrayLike,
    variances: ArrayLike,
    *,
    replicates: Sequence[ArrayLike | None],
    draws: int,
    seed: int,
    method: Method = "reml",
    level: float = 0.95,
    groups: ArrayLike | None = None,
) -> Bootstrap:
    """The two-stage percentile interval for the pooled mean (Davison and Hinkley, 1997, §3.8).

    Each draw resamples studies, or whole `groups` of them, and refits τ². A drawn study gives
    one of its `replicates`, its estimates from resampled participants; where those are None it
    gives its estimate. It keeps its variance.
    """
    rules, batch = Rules.of(method, "z", level), Batch.of(estimates, variances, groups=groups)
    if not batch.single or len(replicates) != batch.y.size or draws < 2:
        raise InvalidValue(
            "A bootstrap takes one pool, replicates or None for each study, and two draws or more."
        )
    # Sorted, so that the order in which studies are given changes no draw.
    order = np.lexsort((batch.y[0], batch.v[0]))[: batch.sizes[0]]
    members = _members(order if batch.groups is None else batch.groups[order])
    units = "studies" if groups is None else "independent groups of studies"
    if len(members) < 2:
        return Bootstrap(np.nan, np.nan, np.nan, 0, f"A bootstrap needs at least two {units}.")

    choices = [_choices(batch.y[0, study], replicates[study]) for study in order]
    values, counts = np.concatenate(choices), np.array([len(choice) for choice in choices])
    starts, v = counts.cumsum() - counts, batch.v[0, order]
    random, means = Draws(seed), []
    step = max(1, 8 * BLOCK // members.size)
    for done in range(0, draws, step):
        picks = random.below(len(members), (min(step, draws - done), len(members)))
        drawn = members[picks].reshape(len(picks), -1)
        y = values[starts[drawn] + random.below(counts[drawn], drawn.shape)]
        resampled = Batch(y, np.where(drawn < 0, np.nan, v[drawn]))
        means += [pooled_mean(studies, rules).centre for _, _, studies in resampled.blocks()]

    pooled = np.concatenate(means)
    lower, upper = np.quantile(pooled, [(1 - level) / 2, (1 + level) / 2]).tolist()
    note = (
        f"The bootstrap interval is likely too narrow: it rests on {len(members)} {units}, and "
        f"needs about {ENOUGH}. Resampling cannot stand in for settings that were never observed."
    )
    se = float(pooled.std(ddof=1))
    return Bootstrap(lower, upper, se, draws, note if len(members) < ENOUGH else None)


def _members(groups: Indices) -> Indices:
    """A row of studies for each group, in order of appearance, padded with −1."""
    rows = [np.flatnonzero(groups == group) for group in dict.fromkeys(groups.tolist())]
    members = np.full((len(rows), max(map(len, rows), default=0)), -1)
    for padded, row in zip(members, rows, strict=True):
        padded[: len(row)] = row
    return members


def _choices(estimate: float, replicates: ArrayLike | None) -> Floats:
    values = numbers([estimate] if replicates is None else replicates, "replicates")
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise InvalidValue("A study's replicates must be a 1-D array of finite numbers, or None.")
    return values
