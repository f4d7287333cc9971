"""How figures are put to use: alone, or pooled. Each design yields an `Outcome` per case."""

from typing import NamedTuple

import numpy as np

from registry.stats.pooling import synthesize
from registry.stats.study import cautions, smooth
from scripts.hard_cases.figures import Figure

POOL_SIZES = (5, 10, 20)
POOLS = 2000


class Outcome(NamedTuple):
    """For each study or pool."""

    covers: np.ndarray
    width: np.ndarray
    warns: np.ndarray
    passes: np.ndarray | None = None
    """Whether a pooled fold error passes limits of 0.8 to 1.25."""


def banks(random, populations, method, metric, count, size=None):
    """The plain and the default figures of many studies, each as a `Figure` of arrays."""
    pairs = []
    for population in populations * -(-count // len(populations)):
        participants = size or round(np.exp(random.uniform(*np.log(population.sizes))))
        pairs.append(method(population, population.study(random, participants), metric))
    return [_stacked(figures) for figures in zip(*pairs, strict=True)]


def one_study(random, populations, method, metric, count, sizes=(20, 160)):
    for size in sizes:
        yield [
            Outcome(bank.covers, bank.width, bank.caution.astype(bool))
            for bank in banks(random, populations, method, metric, count, size)
        ]


def study_of_20(*arguments):
    return one_study(*arguments, sizes=(20,))


def pooled(random, populations, method, metric, count):
    """Studies of any size, drawn at random."""
    plain, default = banks(random, populations, method, metric, count)
    for k in POOL_SIZES:
        chosen = random.integers(len(plain.truth), size=(POOLS, k))
        yield _pools(plain, chosen, "modified-hk"), _pools(default, chosen, None)


def pooled_over_all_sizes(random, populations, method, metric, count):
    """Each pool has one study from each k-th of the sizes."""
    plain, default = banks(random, populations, method, metric, count)
    by_size = np.argsort(plain.participants + random.random(len(plain.truth)))
    for k in POOL_SIZES:
        chosen = by_size[
            ((np.arange(k) + random.random((POOLS, k))) * len(by_size) / k).astype(int)
        ]
        yield _pools(plain, chosen, "modified-hk"), _pools(default, chosen, None)


def _stacked(figures):
    columns = dict(zip(Figure._fields, zip(*figures, strict=True), strict=True))
    kinds = {"covers": bool, "caution": object, "is_smoothed": bool}
    return Figure(*(np.array(column, kinds.get(name, float)) for name, column in columns.items()))


def _pools(bank, chosen, ci):
    own = bank.variance[chosen]
    values = np.where(own > 0, bank.value[chosen], np.nan)
    variances = smooth(own, bank.participants[chosen]) if bank.is_smoothed.all() else own
    result, truth = synthesize(values, variances, ci=ci, own_variances=own), bank.truth.mean()
    parts = bank.caution[chosen].tolist(), np.nan_to_num(result.weights), np.nan_to_num(own)
    return Outcome(
        covers=(result.ci_lower <= truth) & (truth <= result.ci_upper),
        width=result.ci_upper - result.ci_lower,
        warns=np.array(list(map(cautions.of_pool, *parts)), dtype=bool),
        passes=(np.log(0.8) <= result.pi_lower) & (result.pi_upper <= np.log(1.25)),
    )
