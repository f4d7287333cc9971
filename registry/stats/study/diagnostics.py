"""Where a straight line may mislead."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from registry.domain.words import count, p_value
from registry.stats.scales import Floats
from registry.stats.study.line import SLOPE, Line
from registry.stats.study.regression import Fit, least_squares
from registry.stats.study.rounding import ROUNDING, defined, gap

SIGNIFICANT = 0.05
_SPAN = 0.75


@dataclass(frozen=True)
class Diagnostics:
    """These fields are also those of a Calibration."""

    curvature_p: float | None
    spread_p: float | None
    influential_participants: int | None
    largest_slope_shift: float | None
    narrow_range: bool
    extrapolated_intercept: bool

    @classmethod
    def of(cls, line: Line, fit: Fit) -> "Diagnostics":
        slope = fit.contrast(SLOPE)
        has_scatter = slope.se > 0
        quadratic = line.polynomial(degree=2) if has_scatter else None
        spread = least_squares(fit.design, np.abs(fit.residuals)).contrast(SLOPE)  # Glejser (1969)
        shifts = np.abs(fit.shifts @ (SLOPE @ fit.design.to_basis))
        variance_of_the_others = slope.se**2 - slope.deviations**2
        influential = int(np.sum(gap(shifts**2, variance_of_the_others) > 0))
        low, high = np.quantile(line.samples.predicted, [0.05, 0.95])
        near = np.ptp(line.x) / 10
        return cls(
            curvature_p=defined(quadratic.contrast([0, 0, 1]).p) if quadratic else None,
            spread_p=defined(spread.p) if has_scatter else None,
            influential_participants=influential if has_scatter else None,
            largest_slope_shift=defined(shifts.max()) if has_scatter else None,
            narrow_range=bool(gap(high, 2 * low) < 0),
            extrapolated_intercept=bool(
                gap(line.x.min(), near) > 0 or gap(line.x.max(), -near) < 0
            ),
        )

    def notes(self, *, log: bool) -> Iterator[str]:
        if self.curvature_p is not None and self.curvature_p < SIGNIFICANT:
            yield (
                f"The relationship is curved ({p_value(self.curvature_p)}), so one intercept and "
                "slope summarise it poorly. See the ranges and the smooth curve."
            )
        if self.spread_p is not None and self.spread_p < SIGNIFICANT:
            advice = "" if log else " If errors are proportional, the log scale suits them better."
            yield (
                f"The scatter changes with the prediction ({p_value(self.spread_p)}); in a small "
                f"study the joint test then rejects too often.{advice}"
            )
        if self.influential_participants:
            yield (
                f"{count(self.influential_participants, 'participant')} can move the slope by "
                "more than the standard error that the others give; leaving one out changes it by "
                f"up to {self.largest_slope_shift:.2g}."
            )
        if self.narrow_range:
            yield (
                "The middle 90% of the predictions span less than twofold, "
                "so the slope says little about other concentrations."
            )
        if self.extrapolated_intercept:
            yield (
                f"No prediction is near {'1' if log else 'zero'}, so the intercept is an "
                "extrapolation and has no meaning of its own."
            )


def local_line(x: Floats, y: Floats, at: float) -> float:
    """A line through the nearest three quarters of the points, with tricube weights.

    This is loess of degree 1 (Cleveland, 1979), without its robustness steps.
    """
    distance = np.abs(x - at)
    nearest = max(1, int(_SPAN * len(x))) - 1
    radius = np.partition(distance, nearest)[nearest]
    offset, distance = (x - at) / radius, np.minimum(distance / radius, 1)
    root = 1 - distance * distance * distance
    weights = root * root * root
    weights /= weights.sum()
    centre = weights @ offset
    offset -= centre
    spread = weights @ offset**2
    if not (spread > ROUNDING and radius > ROUNDING * abs(at)):
        return np.nan
    return float(weights @ y - centre * ((weights * offset) @ y) / spread)
