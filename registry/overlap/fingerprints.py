"""Propose pairs of series that have a short run of values in common, by hashing the runs.

Two cohorts are first rounded alike, as coarsely as either was. A run is then just long enough to
be rare, so few unrelated series meet.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from registry.overlap.arrays import Flags, Floats, Ints, ranges
from registry.overlap.series import ENOUGH_SAMPLES, SCATTER, Rounding, SeriesTable, surprise

# The surprise at which a run becomes a fingerprint; less will do once it has enough samples.
_RARE, _RARE_IF_LONG = 16.0, 10.0
_RARE_IF_WHOLE = 3.0
_SHORTEST_RUN, _LONGEST_RUN = 4, 20
# A run that more of one cohort's participants have identifies none of them.
_MOST_HOLDERS = 3
_SERIES_BITS = 24
_MIXER = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]


def candidates(table: SeriesTable) -> tuple[Ints, Ints]:
    """Pairs of series from different studies, at least one of them new; each pair once."""
    roundings = [cohort.rounding.simplified(cohort.values.min()) for cohort in table.cohorts]
    kinds = {rounding: kind for kind, rounding in enumerate(dict.fromkeys(roundings))}
    kind = np.array([kinds[rounding] for rounding in roundings])[table.cohort]
    new_kinds = set(np.unique(kind[table.is_new]))
    meetings = defaultdict[Rounding, Flags](lambda: np.zeros((len(kinds), len(kinds)), bool))
    for (one, i), (other, j) in product(kinds.items(), repeat=2):
        if new_kinds & {i, j}:
            meetings[one.shared_with(other)][i, j] = True

    found, total = [np.empty(0, int)], len(table.sizes)
    for rounding, meets in meetings.items():
        takes_part = np.isin(kind, meets.nonzero()[0])
        first, second = _collisions(table, *_fingerprints(table, takes_part, rounding))
        is_wanted = meets[kind[first], kind[second]] & (table.is_new[first] | table.is_new[second])
        found.append((first * total + second)[is_wanted])
    return np.divmod(np.unique(np.concatenate(found)), total)


def _fingerprints(table: SeriesTable, takes_part: Flags, rounding: Rounding) -> tuple[Hashes, Ints]:
    """The hashes of the rare runs, and the series of each."""
    places = np.flatnonzero(takes_part[table.series])
    series = table.series[places]
    sizes = table.sizes[series]
    left = table.starts[series] + sizes - places
    values, reach = table.values[places], table.reach[places]
    ends = np.stack([rounding.nearest(values - reach), rounding.nearest(values + reach)])
    # Runs in order of time find parts of series; those in order of size need no times.
    in_time = _RunFinder(ends, left, rounding)
    ascending = np.arange(len(places)) + table.ascending[places] - places
    by_size = _RunFinder(ends[:, ascending], left, rounding)
    found = list[tuple[Hashes, Ints]]()
    for finder, stride in ((in_time, 1), (in_time, 2), (in_time, 3), (by_size, 1)):
        starts = (sizes > (ENOUGH_SAMPLES - 1) * stride) & (left > (_SHORTEST_RUN - 1) * stride)
        found += ((runs.hashes, series[runs.at]) for runs in finder.rare(starts, stride))
    for runs in by_size.whole((sizes < ENOUGH_SAMPLES) & (left == sizes)):
        # The more participants there are, the rarer a short series must be to be worth a look.
        participants = table.participants[table.cohort[series[runs.at]]]
        rare = runs[runs.rarity >= np.log(participants) + _RARE_IF_WHOLE]
        found.append((rare.hashes, series[rare.at]))
    hashes, holders = map(np.concatenate, zip(*found, strict=True))
    return hashes, holders


@dataclass(frozen=True)
class _Runs:
    """Many runs at once: each one's hash and surprise so far, last value and place."""

    hashes: Hashes
    rarity: Floats
    last: Floats
    at: Ints

    @classmethod
    def before(cls, where: Flags, stride: int) -> "_Runs":
        """Empty runs, whose first steps will land on these places."""
        at = np.flatnonzero(where) - stride
        return cls(np.zeros(len(at), np.uint64), np.zeros(len(at)), np.zeros(len(at)), at)

    def __getitem__(self, which: Flags | Ints) -> "_Runs":
        return _Runs(self.hashes[which], self.rarity[which], self.last[which], self.at[which])


class _RunFinder:
    """Makes runs of values that are given in the order that runs take them.

    `ends` has the lowest and the highest that each could round to. In single precision,
    equal ones are equal bit for bit. `left` counts from each to the end of its series.
    """

    def __init__(self, ends: Floats, left: Ints, rounding: Rounding) -> None:
        self._lowest, self._highest = np.maximum(ends.astype(np.float32), np.finfo(np.float32).tiny)
        self._left, self._rounding = left, rounding

    def rare(self, where: Flags, stride: int) -> Iterator[_Runs]:
        """From each of these places, the shortest run that is rare."""
        runs = _Runs.before(where, stride)
        for length in range(1, _LONGEST_RUN + 1):
            runs = self._extended(runs, stride)
            is_rare = runs.rarity >= (_RARE if length < ENOUGH_SAMPLES else _RARE_IF_LONG)
            yield runs[is_rare]
            runs = runs[~is_rare & (self._left[runs.at] > stride)]

    def whole(self, where: Flags) -> Iterator[_Runs]:
        """From each of these places, the run to the end of its series."""
        runs = _Runs.before(where, 1)
        while len(runs.at):
            runs = self._extended(runs, 1)
            goes_on = self._left[runs.at] > 1
            yield runs[~goes_on]
            runs = runs[goes_on]

    def _extended(self, runs: _Runs, stride: int) -> _Runs:
        """By one more value. A run forks where that could round either way.

        A repeated value rounds as it did before, or a flat series would fork at every step.
        """
        at = runs.at + stride
        low, high = self._lowest[at], self._highest[at]
        repeats = (low == self._lowest[runs.at]) & (high == self._highest[runs.at])
        repeats &= runs.last > 0
        forks = np.flatnonzero((low != high) & ~repeats)
        values = np.append(np.where(repeats, runs.last, low), high[forks])
        runs = _Runs(runs.hashes, runs.rarity, runs.last, at)[np.append(np.arange(len(at)), forks)]
        added = surprise(values, runs.last, SCATTER * values, self._rounding.step(values))
        hashes = (runs.hashes + values.astype(np.float32).view(np.uint32)) * _MIXER
        return _Runs(hashes, runs.rarity + added, values, runs.at)


def _collisions(table: SeriesTable, hashes: Hashes, series: Ints) -> tuple[Ints, Ints]:
    """The pairs of series from different studies with a hash in common, the earlier one first."""
    # With the series in a hash's low bits, one plain sort brings the holders of each together.
    marked = np.sort(hashes >> _SERIES_BITS << _SERIES_BITS | series.astype(np.uint64)).view(int)
    marked = marked[_begins(marked)]
    run, holder = _begins(marked >> _SERIES_BITS).cumsum(), marked & (1 << _SERIES_BITS) - 1
    is_wanted = (np.bincount(run) > 1) & (np.bincount(run, table.is_new[holder]) > 0)
    run, holder = run[is_wanted[run]], holder[is_wanted[run]]
    in_cohort = (_begins(run) | _begins(table.cohort[holder])).cumsum()
    identifies = np.bincount(in_cohort)[in_cohort] <= _MOST_HOLDERS
    run, holder = run[identifies], holder[identifies]
    in_study = (_begins(run) | _begins(table.study[holder])).cumsum()
    later = in_study.searchsorted(in_study, "right")
    first, second = ranges(later, run.searchsorted(run, "right") - later)
    return holder[first], holder[second]


def _begins(labels: Ints) -> Flags:
    """Where a label differs from the one before."""
    return np.diff(labels, prepend=labels[:1] - 1).astype(bool)
