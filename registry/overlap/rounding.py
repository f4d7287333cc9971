"""How values were rounded, and how to round two studies so that equal values come out equal."""

from dataclasses import dataclass
from math import floor, inf, log10

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_DIGITS_READ, _DIGITS_HASHED = 6, 3
# Steps that do not nest must be this much wider, or most values would lie across two of them.
_WIDENING = 2.5


@dataclass(frozen=True)
class Rounding:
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

    def simplified(self, least: float) -> "Rounding":
        """For values from `least` up, in a form that many studies have in common."""
        decades = floor(log10(self.scale) + 1e-9)
        scale, digits = round(self.scale / 10.0**decades, 9), min(self.digits, _DIGITS_HASHED)
        place_matters = least / self.scale < 0.9999 * 10 ** (self.place + digits - 1)
        return Rounding(scale, digits, self.place + decades if place_matters else -inf)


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


AnyRounding = Rounding | LogRounding


def common_rounding(one: Rounding, other: Rounding) -> AnyRounding:
    """The coarser of two decimal roundings; but those of molar and of mass units do not nest."""
    digits = min(one.digits, other.digits)
    if one.scale == other.scale:
        return Rounding(one.scale, digits, max(one.place, other.place))
    relative = 10.0 ** (1 - digits)
    absolute = max(one.scale * 10**one.place, other.scale * 10**other.place)
    return LogRounding(_WIDENING * relative, absolute / relative)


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
