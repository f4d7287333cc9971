"""Propose pairs of series that have a short run of values in common, by hashing the runs.

Two cohorts are first rounded alike, as coarsely as either was. A run is then just long enough to
be rare, so few unrelated series meet.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from registry.overlap.cohorts import (
    ENOUGH_SAMPLES,
    SCATTER,
    Crowd,
    Flags,
    Ints,
    ranges,
    surprise,
)
from registry.overlap.rounding import Floats, Grid, common_grid

# The surprise at which a run becomes a fingerprint; less will do once it has enough samples.
_RARE, _RARE_IF_LONG = 16.0, 10.0
_RARE_IF_WHOLE = 3.0
_SHORTEST_RUN, _LONGEST_RUN = 4, 20
_STRIDES = (1, 2, 3)
# A run that more of one cohort's participants have identifies none of them.
_MOST_HOLDERS = 3
_SERIES_BITS = 24
_MIXER = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]


def candidates(crowd: Crowd) -> tuple[Ints, Ints]:
    """Pairs of series from different studies, at least one of them new; each pair once."""
    roundings = [each.rounding.simplified(each.values.min()) for each in crowd.cohorts]
    kinds = {rounding: kind for kind, rounding in enumerate(dict.fromkeys(roundings))}
    kind = np.array([kinds[each] for each in roundings])[crowd.cohort]
    new_kinds = set(np.unique(kind[crowd.is_new]))
    meetings = defaultdict[Grid, Flags](lambda: np.zeros((len(kinds), len(kinds)), bool))
    for (one, i), (other, j) in product(kinds.items(), repeat=2):
        if new_kinds & {i, j}:
            meetings[common_grid(one, other)][i, j] = True

    found, total = [np.empty(0, int)], len(crowd.sizes)
    for grid, meets in meetings.items():
        takes_part = np.isin(kind, meets.nonzero()[0])
        first, second = _collisions(crowd, *_fingerprints(crowd, takes_part, grid))
        is_wanted = meets[kind[first], kind[second]] & (crowd.is_new[first] | crowd.is_new[second])
        found.append((first * total + second)[is_wanted])
    return np.divmod(np.unique(np.concatenate(found)), total)


def _fingerprints(crowd: Crowd, takes_part: Flags, grid: Grid) -> tuple[Hashes, Ints]:
    """The hashes of the rare runs, and the series of each."""
    places = np.flatnonzero(takes_part[crowd.series])
    series = crowd.series[places]
    sizes = crowd.sizes[series]
    left = crowd.starts[series] + sizes - places
    values, reach = crowd.values[places], crowd.reach[places]
    ends = np.stack([grid.nearest(values - reach), grid.nearest(values + reach)]).astype(np.float32)
    # Runs in order of time find parts of series; those in order of size need no times.
    in_time = _Track(ends, left, grid)
    by_size = _Track(ends[:, np.arange(len(places)) + crowd.ascending[places] - places], left, grid)

    def rare_runs() -> Iterator[_Runs]:
        for track, stride in (*((in_time, each) for each in _STRIDES), (by_size, 1)):
            is_long = sizes > (ENOUGH_SAMPLES - 1) * stride
            yield from track.rare(is_long & (left > (_SHORTEST_RUN - 1) * stride), stride)
        for runs in by_size.whole((sizes < ENOUGH_SAMPLES) & (left == sizes)):
            # The more participants there are, the rarer a short series must be to be worth a look.
            heads = crowd.heads[crowd.cohort[series[runs.at]]]
            yield runs[runs.rarity >= np.log(heads) + _RARE_IF_WHOLE]

    found = [(runs.hashes, series[runs.at]) for runs in rare_runs()]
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
    def beginning(cls, where: Flags) -> "_Runs":
        at = np.flatnonzero(where)
        return cls(np.zeros(len(at), np.uint64), np.zeros(len(at)), np.zeros(len(at)), at)

    def __getitem__(self, which: Flags | Ints) -> "_Runs":
        return _Runs(self.hashes[which], self.rarity[which], self.last[which], self.at[which])

    def moved(self, stride: int) -> "_Runs":
        return replace(self, at=self.at + stride)


class _Track:
    """Values in the order that runs take them.

    `ends` has the lowest and the highest that each could round to, in single precision so that
    equal ones are equal bit for bit. `left` counts from each to the end of its series.
    """

    def __init__(self, ends: NDArray[np.float32], left: Ints, grid: Grid) -> None:
        self._left, self._on_edge = left, ends[0] != ends[1]
        self._values, self._grid = ends.ravel(), grid

    def rare(self, where: Flags, stride: int) -> Iterator[_Runs]:
        """From each of these places, the shortest run that is rare."""
        runs = _Runs.beginning(where)
        for length in range(1, _LONGEST_RUN + 1):
            runs = self._extended(runs)
            is_rare = runs.rarity >= (_RARE if length < ENOUGH_SAMPLES else _RARE_IF_LONG)
            yield runs[is_rare]
            runs = runs[~is_rare & (self._left[runs.at] > stride)].moved(stride)

    def whole(self, where: Flags) -> Iterator[_Runs]:
        """From each of these places, the run to the end of its series."""
        runs = _Runs.beginning(where)
        while len(runs.at):
            runs = self._extended(runs)
            goes_on = self._left[runs.at] > 1
            yield runs[~goes_on]
            runs = runs[goes_on].moved(1)

    def _extended(self, runs: _Runs) -> _Runs:
        """By the value at each one's place. A run forks where that could round either way."""
        forks = np.flatnonzero(self._on_edge[runs.at])
        rounded = self._values[np.append(runs.at, runs.at[forks] + len(self._left))]
        runs = runs[np.append(np.arange(len(runs.at)), forks)]
        values = np.maximum(rounded.astype(float), np.finfo(np.float32).tiny)
        rarity = runs.rarity + surprise(
            values, runs.last, SCATTER * values, self._grid.step(values)
        )
        return _Runs((runs.hashes + rounded.view(np.uint32)) * _MIXER, rarity, values, runs.at)


def _collisions(crowd: Crowd, hashes: Hashes, series: Ints) -> tuple[Ints, Ints]:
    """The pairs of series from different studies with a hash in common, the earlier one first."""
    # With the series in a hash's low bits, one plain sort brings the holders of each together.
    marked = np.sort(hashes >> _SERIES_BITS << _SERIES_BITS | series.astype(np.uint64)).view(int)
    marked = marked[_begins(marked)]
    run, holder = _begins(marked >> _SERIES_BITS).cumsum(), marked & (1 << _SERIES_BITS) - 1
    is_wanted = (np.bincount(run) > 1) & (np.bincount(run, crowd.is_new[holder]) > 0)
    run, holder = run[is_wanted[run]], holder[is_wanted[run]]
    in_cohort = (_begins(run) | _begins(crowd.cohort[holder])).cumsum()
    identifies = np.bincount(in_cohort)[in_cohort] <= _MOST_HOLDERS
    run, holder = run[identifies], holder[identifies]
    in_study = (_begins(run) | _begins(crowd.study[holder])).cumsum()
    later = in_study.searchsorted(in_study, "right")
    first, second = ranges(later, run.searchsorted(run, "right") - later)
    return holder[first], holder[second]


def _begins(labels: Ints) -> Flags:
    """Where a label differs from the one before."""
    return np.diff(labels, prepend=labels[:1] - 1).astype(bool)
