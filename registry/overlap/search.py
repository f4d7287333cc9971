"""Decide which cohorts overlap, and count the participants they share.

Every decision rests on the two cohorts alone, so none depends on what else was there at the time.
"""

from collections.abc import Iterator, Sequence
from math import lgamma
from typing import NamedTuple

import numpy as np

from registry.overlap.arrays import Flags, Floats, Ints, commonest, ranges
from registry.overlap.fingerprints import candidates
from registry.overlap.series import ENOUGH_SAMPLES, Cohort, SeriesTable, surprise

# Minus the log of the chance for a pair of cohorts: of one long series, and of several together.
_ONE_IS_PROOF, _SEVERAL_ARE_PROOF = 7.5, 18.0
_FEWEST_TOGETHER = 3
_LEAST_SURPRISE = 3.0  # or the last two participants left would pair off whatever their values
_VALUES_AT_ONCE = 500_000
_MOST_TRIED_IN_FULL = 5_000**2
_FEWEST_IN_PART = 3
# Parts can be chosen in more ways than are counted below: of any length, and in either manner.
_PRICE_OF_A_PART = 3.0
_MATCHES_A_VALUE, _WINDOW = 8, 32


class Agreement(NamedTuple):
    """For each pair of series: minus the log of the chance of their likeness, and its samples."""

    surprise: Floats
    samples: Ints


def shared_participants(cohorts: Sequence[Cohort]) -> dict[tuple[str, str], int]:
    """By pair of studies, in order of name, where at least one of the two has a new cohort."""
    if len({cohort.study for cohort in cohorts}) < 2:
        return {}
    table = SeriesTable(cohorts)
    first, second = candidates(table)
    if not len(first):
        return {}
    compare = Comparison(table)
    shared: dict[tuple[str, str], int] = {}
    for proposed in _promising(table, first, second, compare(first, second).surprise):
        series = first[proposed], second[proposed]
        places = [table.cohort[side[0]] for side in series]
        one, other = (table.cohorts[place] for place in places)
        # Parts that left no fingerprint count too, wherever it is cheap to try every pair.
        if len(one.values) * len(other.values) <= _MOST_TRIED_IN_FULL:
            a, b = np.meshgrid(*(np.flatnonzero(table.cohort == place) for place in places))
            series = a.ravel(), b.ravel()
        if count := _count(*series, compare(*series), table.participants[places]):
            shared[one.study, other.study] = max(count, shared.get((one.study, other.study), 0))
    return shared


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
        batch = (self._table.sizes[first] + self._table.sizes[second]).cumsum() // _VALUES_AT_ONCE
        cuts = np.flatnonzero(np.diff(batch)) + 1
        parts = map(self._batch, np.split(first, cuts), np.split(second, cuts))
        return Agreement(*map(np.concatenate, zip(*parts, strict=True)))

    def _batch(self, first: Ints, second: Ints) -> Agreement:
        sizes = self._table.sizes
        is_swapped = sizes[first] > sizes[second]
        short, long = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        pair, own, rank = self._equal_values(short, long)
        anywhere = self._in_any_order(sizes[short], long, pair, own, rank)
        in_a_row = self._in_a_row(short, long, pair, own, self._table.ascending[rank])
        is_better = in_a_row.surprise > anywhere.surprise
        samples = np.where(is_better, in_a_row.samples, anywhere.samples)
        return Agreement(np.maximum(in_a_row.surprise, anywhere.surprise), samples)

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
        shift = commonest(pair[voter], table.ascending[rank] - own[voter], len(short))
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
        other, lower = table.ascending[rank], table.ascending[rank - 1]
        below = np.where(rank > table.starts[long[pair]], table.values[lower], 0)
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


def _promising(table: SeriesTable, first: Ints, second: Ints, found: Floats) -> Iterator[Ints]:
    """The candidates of each pair of cohorts for which they come near to proof."""
    one, other = table.cohort[first], table.cohort[second]
    excess = found - np.log(table.participants[one] * table.participants[other])
    key = one * len(table.participants) + other
    order = np.lexsort((-excess, key))
    _, begins, counts = np.unique(key[order], return_index=True, return_counts=True)
    _, rank = ranges(np.ones_like(counts), counts)
    worth = np.add.reduceat(np.maximum(excess[order] + np.log(rank), 0), begins)
    for begin, count in np.column_stack([begins, counts])[worth >= _ONE_IS_PROOF]:
        yield order[begin : begin + count]


def _count(first: Ints, second: Ints, agreement: Agreement, participants: Ints) -> int:
    """The number of matches that chance explains least well; 0 if it could explain them.

    Between m and n participants, k matches of chances p have probability at most
    C(m, k) C(n, k) k! Πp.
    """
    matches = np.argsort(-agreement.surprise, kind="stable")
    matches = matches[agreement.surprise[matches] > _LEAST_SURPRISE]
    for side in (first, second):  # a participant has one counterpart at most
        matches = matches[np.sort(np.unique(side[matches], return_index=True)[1])]
    found, taken = agreement.surprise[matches], np.arange(len(matches))
    ways = (participants[0] - taken) * (participants[1] - taken) / (taken + 1)
    together = np.append(0, np.cumsum(found - np.log(ways)))
    count = int(together.argmax())
    alone = found[agreement.samples[matches] >= ENOUGH_SAMPLES] - np.log(participants.prod())
    by_several = count >= _FEWEST_TOGETHER and together[count] >= _SEVERAL_ARE_PROOF
    return count if by_several or (alone >= _ONE_IS_PROOF).any() else 0


def _allowing_for_parts(found: Floats, samples: Ints, is_whole: Flags) -> Agreement:
    in_part = np.where(samples >= _FEWEST_IN_PART, found - _PRICE_OF_A_PART, 0)
    return Agreement(np.where(is_whole, found, in_part), samples)
