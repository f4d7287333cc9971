"""Participants' series of observations, and how much each value can tell."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from registry.overlap.rounding import Floats, Ints, Rounding, written_digits

ENOUGH_SAMPLES = 6
"""With this many, one participant can show an overlap."""
SCATTER = 0.4
"""The width, relative to a value, of the range over which it might as well have fallen.

This is the effective width of a residual error of 11%, which is less than most assays and models
leave: however alike two protocols are, they do not foretell a value more closely.
"""
# Arithmetic, or a molar mass of four digits, blurs whatever digits come after this.
_FINEST = 1e-4
_STORED = np.dtype("<f8")


def pack(participant: Ints, occasion: Ints, time: Floats, observed: Floats) -> bytes:
    """Each participant's positive values in order of time, or else of rows; a zero ends each.

    Nothing else is kept, so IDs, the order of rows and the unit and origin of time play no part.
    """
    usable = np.flatnonzero((observed > 1e-30) & (observed < 1e30))
    usable = usable[np.bincount(participant[usable])[participant[usable]] > 1]
    tie_break = np.where(np.isnan(time), 0, observed)
    order = usable[np.lexsort([key[usable] for key in (tie_break, time, occasion, participant)])]
    ends = np.flatnonzero(np.diff(participant[order], append=-1)) + 1
    return np.insert(observed[order], ends, 0).astype(_STORED).tobytes()


class Cohort:
    """One study's series, as `pack` gave them. `scale` converts them to the common unit."""

    def __init__(self, study: str, packed: bytes, scale: float, *, is_new: bool) -> None:
        self.study, self.is_new = study, is_new
        stored = np.frombuffer(packed, _STORED)
        written = stored[stored > 0]
        self.sizes = np.diff(np.flatnonzero(stored == 0), prepend=-1) - 1
        self.values: Floats = written * scale
        digits, places = written_digits(written)
        self.rounding = Rounding(scale, int(digits.max()), places.min())
        self._last_digit: Floats = scale * np.exp(places * np.log(10))

    @cached_property
    def reach(self) -> Floats:
        """How far each value can be from its unrounded self. Neighbouring steps do not touch."""
        return np.maximum(0.4999 * self.rounding.step(self.values), _FINEST * self.values)

    @cached_property
    def scatter(self) -> Floats:
        """The range over which each value might have fallen; less in a crowd or a flat series."""
        distinct, which, counts = self._tally
        below = np.append(0, counts.cumsum())
        near = below[distinct.searchsorted(distinct * 1.05)]
        near -= below[distinct.searchsorted(distinct / 1.05)]
        # Half the width that the crowding implies, as peaks and troughs each crowd on their own.
        width = 0.05 * len(self.values) / np.maximum(near - 2, 1e-9)
        scatter: Floats = (distinct * np.minimum(SCATTER, width))[which]
        series = np.arange(len(self.sizes)).repeat(self.sizes)
        deviation = self.values - (np.bincount(series, self.values) / self.sizes)[series]
        own = 2 * np.sqrt(np.bincount(series, deviation**2) / self.sizes)
        own[self.sizes < ENOUGH_SAMPLES] = np.inf
        return scatter.clip(max=own[series])

    @cached_property
    def grain(self) -> Floats:
        """The range of true values that would have been written as each value, at its widest."""
        distinct, which, counts = self._tally
        # A few long numbers, or one finer assay, must not make the other series look precise.
        is_short = self._last_digit > 3 * self.reach
        is_coarser = 2 * np.add.reduceat(is_short, starts(self.sizes), dtype=int) > self.sizes
        grain = np.maximum(2 * self.reach, self._last_digit * is_coarser.repeat(self.sizes))
        # Values that were rounded and then converted have many digits, but keep repeating.
        if 10 < len(distinct) < 0.95 * len(self.values):
            gap = np.sort(np.diff(distinct))[len(distinct) // 10]
            grain = np.where(gap > 3.5 * grain, gap, grain)
        # A value that many samples have, such as half the LLOQ, is likely at any precision.
        return np.maximum(grain, self.scatter * (counts[which] - 2) / len(self.values))

    @cached_property
    def _tally(self) -> tuple[Floats, Ints, Ints]:
        return np.unique(self.values, return_inverse=True, return_counts=True)


class SeriesTable:
    """The series of several cohorts, study after study. A series is known by its place."""

    def __init__(self, cohorts: Sequence[Cohort]) -> None:
        self.cohorts = cohorts = sorted(cohorts, key=lambda cohort: cohort.study)
        self.participants = np.array([len(cohort.sizes) for cohort in cohorts])
        self.cohort = np.arange(len(cohorts)).repeat(self.participants)
        _, studies = np.unique([cohort.study for cohort in cohorts], return_inverse=True)
        self.study = studies[self.cohort]
        self.is_new = np.array([cohort.is_new for cohort in cohorts])[self.cohort]
        self.sizes = np.concatenate([cohort.sizes for cohort in cohorts])
        self.starts = starts(self.sizes)
        self.series = np.arange(len(self.sizes)).repeat(self.sizes)
        self.values = np.concatenate([cohort.values for cohort in cohorts])
        self.reach = np.concatenate([cohort.reach for cohort in cohorts])
        self.ascending = np.argsort(self.along(self.series, self.values), kind="stable")

    @staticmethod
    def along(series: Ints, values: Floats) -> Floats:
        """One axis on which the series follow each other, each with its values ascending."""
        axis: Floats = np.log(values) + 200 * series  # no two logarithms are that far apart
        return axis


def surprise(values: Floats, previous: Floats, scatter: Floats, grain: Floats) -> Floats:
    """Minus the log of the chance that an unrelated value agrees, given that the previous one did.

    A series that barely moves is easy to continue, and a repeated value tells nothing.
    """
    spread = np.minimum(scatter, 2 * np.abs(values - previous) + grain)
    nats: Floats = np.log(np.maximum(spread / grain, 1))
    return nats


def starts(sizes: Ints) -> Ints:
    return np.append(0, sizes).cumsum()[:-1]


def ranges(first: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """The members of all these ranges: which range each is of, and its number."""
    which = np.arange(len(sizes)).repeat(sizes)
    return which, np.arange(len(which)) + (first - starts(sizes))[which]
