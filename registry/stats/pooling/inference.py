"""The pooled mean, with its standard error and confidence interval."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy.special import stdtr, stdtrit

from registry.domain.options import ConfidenceMethod, Method, check_choice, check_level, default_ci
from registry.stats.pooling.heterogeneity import between_study_variance
from registry.stats.pooling.model import Fit
from registry.stats.pooling.robust import sandwich
from registry.stats.pooling.studies import Studies
from registry.stats.scales import Floats


@dataclass(frozen=True)
class Rules:
    method: Method
    ci: ConfidenceMethod
    level: float

    @classmethod
    def of(cls, method: Method, ci: ConfidenceMethod | None, level: float) -> "Rules":
        ci = default_ci(method) if ci is None else ci
        check_choice("method", method, get_args(Method))
        check_choice("ci", ci, get_args(ConfidenceMethod))
        check_level(level)
        return cls(method, ci, level)


@dataclass(frozen=True)
class Student:
    """A shifted and scaled t distribution; the normal where `df` is infinite."""

    centre: Floats
    scale: Floats
    df: float

    def interval(self, level: float) -> tuple[Floats, Floats]:
        half = stdtrit(self.df, (1 + level) / 2) * self.scale
        return self.centre - half, self.centre + half

    def below(self, limit: float) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(stdtr(self.df, (limit - self.centre) / self.scale))


@dataclass(frozen=True)
class Mean(Student):
    """The pooled mean's confidence distribution, and the fit behind it."""

    tau2: Floats
    inflation: Floats


def hartung_knapp(fit: Fit, df: int, ci: ConfidenceMethod) -> tuple[Floats, float]:
    """The factor on the model's variance, and the degrees of freedom that go with it.

    Hartung and Knapp (2001); modified, the factor is at least one (Knapp and Hartung, 2003). The
    `distribution` interval starts from the modified one, and a refit or a regression stops there.
    """
    if ci == "z" or df == 0:
        return np.ones_like(fit.mean), np.inf
    return np.maximum(fit.q / df, 0.0 if ci == "hk" else 1.0), df


def pooled_mean(studies: Studies, rules: Rules) -> Mean:
    tau2 = between_study_variance(studies.pools, rules.method)
    fit = studies.pools.fit(tau2)
    inflation, df = hartung_knapp(fit, studies.pools.df, rules.ci)
    variance = inflation * fit.variance
    if studies.groups is not None:
        linear = studies.with_design(np.ones_like(studies.y)).weighted(fit.weights)
        robust = sandwich(linear, studies.groups)
        variance = robust.covariance[0] if robust else np.full(1, np.nan)
        df = robust.df(slice(1)) if robust else np.nan
    return Mean(fit.mean, np.sqrt(variance), df, tau2, inflation)
