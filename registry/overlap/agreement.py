"""How improbable it is that two unrelated series agree as well as these do."""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from registry.overlap.cohorts import ENOUGH_SAMPLES, SeriesTable, ranges, surprise
from registry.overlap.rounding import Flags, Floats, Ints

_FEWEST_IN_PART = 3
# Parts can be chosen in more ways than are counted below: of any length, and in either manner.
_PRICE_OF_A_PART = 3.0
_MATCHES_A_VALUE, _WINDOW = 8, 32


@dataclass(frozen=True)
class Agreement:
    """For each pair of series: minus the log of that chance, and how many samples agree."""

    surprise: Floats
    samples: Ints


class Comparison:
    """Called with the places of two series for each pair, it gives their agreement."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table
        self._grain = np.concatenate([cohort.grain for cohort in table.cohorts])
        self._scatter = np.concatenate([cohort.scatter for cohort in table.cohorts])
        values, reach = table.values[table.ascending], table.reach[table.ascending]
        self._tops = np.maximum.accumulate(table.along(table.series, values + reach))
        bottoms = table.along(table.series, values - reach)
        self._bottoms = np.minimum.accumulate(bottoms[::-1])[::-1].copy()
        self._ranks = np.argsort(table.ascending, kind="stable")
        self._log_factorial = np.array([lgamma(n + 1) for n in range(table.sizes.max() + 1)])

    def __call__(self, first: Ints, second: Ints) -> Agreement:
        sizes = self._table.sizes
        is_swapped = sizes[first] > sizes[second]
        short, long = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        pair, own, rank = self._equal_values(short, long)
        anywhere = self._in_any_order(sizes[short], long, pair, own, rank)
        in_a_row = self._in_a_row(short, long, pair, own, self._table.ascending[rank])
        is_better = in_a_row.surprise > anywhere.surprise
        return Agreement(
            np.where(is_better, in_a_row.surprise, anywhere.surprise),
            np.where(is_better, in_a_row.samples, anywhere.samples),
        )

    def _equal_values(self, short: Ints, long: Ints) -> tuple[Ints, Ints, Ints]:
        """Values equal but for rounding: the pair, the short series' place, the long one's rank."""
        table = self._table
        pair, own = ranges(table.starts[short], table.sizes[short])
        values, reach = table.values[own], table.reach[own]
        lowest = self._tops.searchsorted(table.along(long[pair], values - reach))
        beyond = self._bottoms.searchsorted(table.along(long[pair], values + reach))
        matches = beyond - lowest
        # The matches of series that keep repeating values grow with the square of their length.
        # All are then taken only in windows, spread from end to end of the short series.
        affordable = _MATCHES_A_VALUE * (table.sizes[short] + table.sizes[long])
        spacing = (np.bincount(pair, matches, len(short)) // affordable + 1).astype(int)[pair]
        place = own - table.starts[short][pair]
        in_window = place // _WINDOW % spacing == 0
        in_window |= place >= table.sizes[short][pair] - _WINDOW
        # Any other value takes one match: if it can, that at the shift which the windows favour.
        voter, rank = ranges(lowest, np.where(in_window & (spacing > 1), matches, 0))
        shift = _commonest(pair[voter], table.ascending[rank] - own[voter], len(short))
        aligned = self._ranks.take(own + shift[pair], mode="clip")
        lowest = np.where(~in_window & (lowest <= aligned) & (aligned < beyond), aligned, lowest)
        which, rank = ranges(lowest, np.where(in_window, matches, np.minimum(matches, 1)))
        return pair[which], own[which], rank

    def _in_any_order(self, size: Ints, long: Ints, pair: Ints, own: Ints, rank: Ints) -> Agreement:
        """Of the short series' values turning up anywhere in the long one."""
        table, total = self._table, len(self._table.values)
        once = np.flatnonzero(np.diff(pair * total + own, prepend=-1))
        samples = np.bincount(pair[once], minlength=len(size))
        once = once[np.unique(pair[once] * total + rank[once], return_index=True)[1]]
        pair, own, rank = pair[once], own[once], rank[once]
        below = np.where(
            rank > table.starts[long[pair]], table.values[table.ascending[rank - 1]], 0
        )
        other = table.ascending[rank]
        # A long flat series takes every step of its range, so the next step up is no surprise.
        below = np.minimum(below + self._grain[other], table.values[other])
        found = np.bincount(pair, self._surprise(own, other, below), len(size))
        factorial = self._log_factorial
        choices = factorial[size] - factorial[samples] - factorial[size - samples]
        # Chance picks the values that agree most easily, so each miss makes the rest worth less.
        found = found * samples / size - choices
        return _allowing_for_parts(found, samples, samples == table.sizes[long])

    def _in_a_row(self, short: Ints, long: Ints, pair: Ints, own: Ints, other: Ints) -> Agreement:
        """Of the best stretch of consecutive samples that the two have in common."""
        table = self._table
        order = np.lexsort((own, other - own, pair))
        pair, own, other = pair[order], own[order], other[order]
        goes_on = np.diff(pair, prepend=-1) == 0
        goes_on &= (np.diff(own, prepend=0) == 1) & (np.diff(other, prepend=0) == 1)
        stretch, pair = (~goes_on).cumsum() - 1, pair[~goes_on]
        previous = np.where(goes_on, table.values[other - 1], 0)
        found = np.bincount(stretch, self._surprise(own, other, previous))
        length = np.bincount(stretch)
        places = (table.sizes[short[pair]] - length + 1) * (table.sizes[long[pair]] - length + 1)
        found = found - np.log(places)
        best, samples = np.zeros(len(short)), np.zeros(len(short), int)
        np.maximum.at(best, pair, found)
        np.maximum.at(samples, pair, np.where(found == best[pair], length, 0))
        # A stretch that is all of the short series had only its place to choose, as counted above.
        is_uncut = (samples == table.sizes[short]) & (samples >= ENOUGH_SAMPLES)
        return _allowing_for_parts(best, samples, is_uncut | (samples == table.sizes[long]))

    def _surprise(self, own: Ints, other: Ints, previous: Floats) -> Floats:
        scatter = np.minimum(self._scatter[own], self._scatter[other])
        grain = np.maximum(self._grain[own], self._grain[other])
        return surprise(self._table.values[other], previous, scatter, grain)


def _commonest(group: Ints, values: Ints, groups: int) -> Ints:
    """The value that each group has most often."""
    offset = np.abs(values).max(initial=0) + 1
    keys, counts = np.unique(2 * offset * group + offset + values, return_counts=True)
    keys, commonest = keys[np.argsort(counts, kind="stable")], np.zeros(groups, int)
    commonest[keys // (2 * offset)] = keys % (2 * offset) - offset  # the last assignment stays
    return commonest


def _allowing_for_parts(found: Floats, samples: Ints, is_whole: Flags) -> Agreement:
    in_part = np.where(samples >= _FEWEST_IN_PART, found - _PRICE_OF_A_PART, 0)
    return Agreement(np.where(is_whole, found, in_part), samples)
