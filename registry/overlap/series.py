"""Participants' series of observations, how they were rounded, and how much each value can tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor, inf, log10

import numpy as np

from registry.overlap.arrays import Floats, Ints, starts

_DIGITS_READ, _DIGITS_HASHED = 6, 3
# Steps that do not nest must be this much wider, or most values would lie across two of them.
_WIDENING = 2.5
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


@dataclass(frozen=True)
class DecimalRounding:
    """To `digits` significant digits, but no finer than 10 ** `place`, in a unit of `scale`."""

    scale: float
    digits: int
    place: float

    def step(self, values: Floats) -> Floats:
        exponent = np.maximum(_magnitude(values / self.scale) + 1 - self.digits, self.place)
        step: Floats = self.scale * np.exp(exponent * np.log(10))
        return step

    def nearest(self, values: Floats) -> Floats:
        step = self.step(values)
        return np.rint(values / step) * step

    def simplified(self, least: float) -> "DecimalRounding":
        """For values from `least` up, in a form that many studies have in common."""
        decades = floor(log10(self.scale) + 1e-9)
        scale, digits = round(self.scale / 10.0**decades, 9), min(self.digits, _DIGITS_HASHED)
        place_matters = least / self.scale < 0.9999 * 10 ** (self.place + digits - 1)
        return DecimalRounding(scale, digits, self.place + decades if place_matters else -inf)

    def shared_with(self, other: "DecimalRounding") -> "Rounding":
        """The coarser of the two; but roundings in molar and in mass units do not nest."""
        digits = min(self.digits, other.digits)
        if self.scale == other.scale:
            return DecimalRounding(self.scale, digits, max(self.place, other.place))
        relative = 10.0 ** (1 - digits)
        absolute = max(self.scale * 10**self.place, other.scale * 10**other.place)
        return LogRounding(_WIDENING * relative, absolute / relative)


@dataclass(frozen=True)
class LogRounding:
    """Steps of `relative` times the value plus `offset`, which favour no unit."""

    relative: float
    offset: float

    def step(self, values: Floats) -> Floats:
        return self.relative * (values + self.offset)

    def nearest(self, values: Floats) -> Floats:
        cell = np.rint(np.log(values + self.offset) / self.relative)
        nearest: Floats = np.exp(cell * self.relative) - self.offset
        return nearest


Rounding = DecimalRounding | LogRounding


def written_digits(values: Floats) -> tuple[Floats, Floats]:
    """How many significant digits each value has, and the power of ten of its last."""
    magnitude = _magnitude(values)
    shift = np.exp((_DIGITS_READ - 1 - magnitude) * np.log(10))
    mantissa = np.rint(values * shift).astype(np.int32)
    zeros = np.sum([mantissa % 10**power == 0 for power in range(1, _DIGITS_READ)], axis=0)
    digits = _DIGITS_READ - zeros
    return digits, magnitude + 1 - digits


def _magnitude(values: Floats) -> Floats:
    return np.floor(np.log10(values) + 1e-7)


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
        self.rounding = DecimalRounding(scale, int(digits.max()), places.min())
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
