"""The calibration line, as `calibrate` and the calibration metrics share it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from registry.stats.scales import Floats
from registry.stats.study import completion
from registry.stats.study.censored import CensoredFit, censored_regression
from registry.stats.study.clustered import Clustered
from registry.stats.study.groups import Mask
from registry.stats.study.regression import Design, Fit, least_squares
from registry.stats.study.samples import LogLine, Samples

INTERCEPT, SLOPE = (1.0, 0.0), (0.0, 1.0)


def line_can_use(samples: Samples, *, log: bool) -> Mask:
    if log:
        return (samples.predicted > 0) & ((samples.observed > 0) | samples.censored)
    return ~samples.blq | samples.completable


@dataclass(frozen=True)
class Line:
    samples: Samples
    """Only those that it can use."""
    log: bool

    def to_axis(self, concentrations: ArrayLike) -> Floats:
        values = np.asarray(concentrations, dtype=float)
        return np.log(values) if self.log else values

    def from_axis(self, values: ArrayLike) -> Floats:
        on_axis = np.asarray(values, dtype=float)
        return np.exp(on_axis) if self.log else on_axis

    @cached_property
    def x(self) -> Floats:
        return self.to_axis(self.samples.predicted)

    @cached_property
    def y(self) -> Floats:
        """For an unquantified sample, its limit on the log scale and else its mean below that."""
        if not self.log:
            return completion.expected(self.samples)
        return self.to_axis(np.where(self.samples.blq, self.samples.lloq, self.samples.observed))

    @cached_property
    def fit(self) -> Fit | None:
        return self.polynomial(degree=1)

    def for_interval(self, fit: Fit, contrast: ArrayLike) -> Clustered:
        """A contrast with the uncertainty that its interval uses.

        On the linear scale a few high predictions carry both the line and its largest scatter,
        and CR2 runs short. There the deviations come from leaving each participant out (CR3).
        """
        return fit.contrast(contrast) if self.log else fit.jackknife(contrast).tail_aware()

    def polynomial(self, degree: int) -> Fit | None:
        below, people = self.samples.blq & self.log, self.samples.participants
        design = Design.of(self.x[~below], people[~below], degree)
        if design is None:
            return None
        fit = least_squares(design, self.y[~below])
        return censored_regression(fit, self.x, self.y, below, people) if below.any() else fit


def with_log_line(samples: Samples) -> Samples:
    """The samples, with the censored log line that completes them if they need and have one."""
    if not samples.censored.any():
        return samples
    fit = Line(samples[line_can_use(samples, log=True)], log=True).fit
    if not isinstance(fit, CensoredFit):
        return samples
    to_basis = fit.design.to_basis
    intercept, slope = to_basis @ fit.coefficients
    shifts = np.column_stack([fit.shifts @ to_basis.T, fit.log_sd_shifts])
    return replace(samples, log_line=LogLine(intercept, slope, fit.sd, shifts))
