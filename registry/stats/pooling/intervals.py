"""The intervals of a whole pool: for its mean, and for the true value in a new setting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from registry.domain.options import PredictionMethod
from registry.stats.pooling.inference import Mean, Rules, Student
from registry.stats.pooling.mixture import Mixture, Mixtures, confidence_mixtures
from registry.stats.pooling.model import Pools, total
from registry.stats.pooling.studies import Studies
from registry.stats.scales import Floats

Interval = tuple[Floats, Floats]

# Both were chosen on simulated log-normal errors; docs/pooling.md has the evidence.
SHIFTED = 1.96
"""Standard errors between the weighted and the unweighted mean."""
NOISIER = 1.1
"""The studies' own variances over those that weigh them, each summed."""


@dataclass(frozen=True)
class Intervals:
    studies: Studies
    own_variances: Floats
    """Those before any smoothing, in the order of the studies."""
    mean: Mean
    rules: Rules

    @cached_property
    def confidence(self) -> Interval:
        """Under `distribution`, the t interval is widened to contain two others."""
        studies, rules = self.studies, self.rules
        interval = self.mean.interval(rules.level)
        has_tau2 = len(studies) > 1 and rules.method != "fixed" and studies.groups is None
        if rules.ci != "distribution" or not has_tau2:
            return interval
        interval = _union(interval, self._mixtures.mean.interval(rules.level))
        if not studies.independent:
            return interval
        applies = _size_matters(studies.pools, self.own_variances)
        lower, upper = _unweighted_mean(studies.pools).interval(rules.level)
        return _union(
            interval, (np.where(applies, lower, np.inf), np.where(applies, upper, -np.inf))
        )

    def new_setting(self, pi: PredictionMethod) -> Mixture | Student:
        if pi == "distribution":
            return self._mixtures.new_setting
        df, mean = self.studies.pools.df, self.mean
        scale = np.sqrt(mean.tau2 + mean.scale**2)
        return Student(mean.centre, scale, {"t-k-1": df, "t-k-2": df - 1, "z": np.inf}[pi])

    def prediction(self, pi: PredictionMethod) -> Interval:
        interval = self.new_setting(pi).interval(self.rules.level)
        return _union(interval, self.confidence) if pi == "distribution" else interval

    @cached_property
    def _mixtures(self) -> Mixtures:
        return confidence_mixtures(self.studies.pools)


def _size_matters(pools: Pools, own_variances: Floats) -> Floats:
    """Whether the light studies differ from the heavy ones, in their estimates or their noise.

    Weights then lean towards one kind of setting. The fixed-effect mean is the efficient one, so
    the variance of its distance from the unweighted mean is the difference of their variances.
    """
    shift = pools.unweighted.mean - pools.fixed.mean
    shift_variance = total(pools.v) / len(pools.v) ** 2 - pools.fixed.variance
    is_shifted = shift**2 > SHIFTED**2 * shift_variance
    return np.asarray(is_shifted | (total(own_variances) > NOISIER * total(pools.v)))


def _unweighted_mean(pools: Pools) -> Student:
    fit = pools.unweighted
    return Student(fit.mean, np.sqrt(fit.variance * fit.q / pools.df), pools.df)


def _union(first: Interval, second: Interval) -> Interval:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
