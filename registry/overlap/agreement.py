"""How improbable it is that two unrelated series agree as well as these do."""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from registry.overlap.cohorts import ENOUGH_SAMPLES, Crowd, Flags, Ints, ranges, surprise
from registry.overlap.rounding import Floats

_FEWEST_IN_PART = 3
# Parts can be chosen in more ways than are counted below: of any length, and in either manner.
_PRICE_OF_A_PART = 3.0


@dataclass(frozen=True)
class Agreement:
    """For each pair of series: minus the log of that chance, and how many samples agree."""

    surprise: Floats
    samples: Ints


class Comparison:
    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self._grain = np.concatenate([each.grain for each in crowd.cohorts])
        self._scatter = np.concatenate([each.scatter for each in crowd.cohorts])
        values, reach = crowd.values[crowd.ascending], crowd.reach[crowd.ascending]
        self._tops = np.maximum.accumulate(crowd.along(crowd.series, values + reach))
        bottoms = crowd.along(crowd.series, values - reach)
        self._bottoms = np.minimum.accumulate(bottoms[::-1])[::-1].copy()
        self._log_factorial = np.array([lgamma(n + 1) for n in range(crowd.sizes.max() + 1)])

    def __call__(self, first: Ints, second: Ints) -> Agreement:
        sizes = self._crowd.sizes
        is_swapped = sizes[first] > sizes[second]
        short, long = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        pair, own, rank = self._equal_values(short, long)
        anywhere = self._in_any_order(sizes[short], long, pair, own, rank)
        in_a_row = self._in_a_row(short, long, pair, own, self._crowd.ascending[rank])
        is_better = in_a_row.surprise > anywhere.surprise
        return Agreement(
            np.where(is_better, in_a_row.surprise, anywhere.surprise),
            np.where(is_better, in_a_row.samples, anywhere.samples),
        )

    def _equal_values(self, short: Ints, long: Ints) -> tuple[Ints, Ints, Ints]:
        """Values equal but for rounding: the pair, the short series' place, the long one's rank."""
        crowd = self._crowd
        pair, own = ranges(crowd.starts[short], crowd.sizes[short])
        values, reach = crowd.values[own], crowd.reach[own]
        lowest = self._tops.searchsorted(crowd.along(long[pair], values - reach))
        beyond = self._bottoms.searchsorted(crowd.along(long[pair], values + reach))
        which, rank = ranges(lowest, beyond - lowest)
        return pair[which], own[which], rank

    def _in_any_order(self, size: Ints, long: Ints, pair: Ints, own: Ints, rank: Ints) -> Agreement:
        """Of the short series' values turning up anywhere in the long one."""
        crowd, total = self._crowd, len(self._crowd.values)
        once = np.flatnonzero(np.diff(pair * total + own, prepend=-1))
        samples = np.bincount(pair[once], minlength=len(size))
        once = once[np.unique(pair[once] * total + rank[once], return_index=True)[1]]
        pair, own, rank = pair[once], own[once], rank[once]
        below = crowd.values[crowd.ascending[rank - 1]] * (rank > crowd.starts[long[pair]])
        other = crowd.ascending[rank]
        # A long flat series takes every step of its range, so the next step up is no surprise.
        below = np.minimum(below + self._grain[other], crowd.values[other])
        found = np.bincount(pair, self._surprise(own, other, below), len(size))
        factorial = self._log_factorial
        choices = factorial[size] - factorial[samples] - factorial[size - samples]
        # Chance picks the values that agree most easily, so each miss makes the rest worth less.
        found = found * samples / size - choices
        return _allowing_for_parts(found, samples, samples == crowd.sizes[long])

    def _in_a_row(self, short: Ints, long: Ints, pair: Ints, own: Ints, other: Ints) -> Agreement:
        """Of the best stretch of consecutive samples that the two have in common."""
        crowd = self._crowd
        order = np.lexsort((own, other - own, pair))
        pair, own, other = pair[order], own[order], other[order]
        goes_on = np.diff(pair, prepend=-1) == 0
        goes_on &= (np.diff(own, prepend=0) == 1) & (np.diff(other, prepend=0) == 1)
        stretch, pair = (~goes_on).cumsum() - 1, pair[~goes_on]
        found = np.bincount(stretch, self._surprise(own, other, crowd.values[other - 1] * goes_on))
        length = np.bincount(stretch)
        places = (crowd.sizes[short[pair]] - length + 1) * (crowd.sizes[long[pair]] - length + 1)
        found = found - np.log(places)
        best, samples = np.zeros(len(short)), np.zeros(len(short), int)
        np.maximum.at(best, pair, found)
        np.maximum.at(samples, pair, length * (found == best[pair]))
        # A stretch that is all of the short series had only its place to choose, as counted above.
        is_uncut = (samples == crowd.sizes[short]) & (samples >= ENOUGH_SAMPLES)
        return _allowing_for_parts(best, samples, is_uncut | (samples == crowd.sizes[long]))

    def _surprise(self, own: Ints, other: Ints, previous: Floats) -> Floats:
        scatter = np.minimum(self._scatter[own], self._scatter[other])
        grain = np.maximum(self._grain[own], self._grain[other])
        return surprise(self._crowd.values[other], previous, scatter, grain)


def _allowing_for_parts(found: Floats, samples: Ints, is_whole: Flags) -> Agreement:
    in_part = (found - _PRICE_OF_A_PART) * (samples >= _FEWEST_IN_PART)
    return Agreement(np.where(is_whole, found, in_part), samples)
