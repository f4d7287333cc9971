"""Mixed-effects meta-regression of one pool."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc

from registry.domain.errors import InvalidValue
from registry.domain.options import ConfidenceMethod, Method
from registry.stats.pooling.heterogeneity import between_study_variance
from registry.stats.pooling.inference import Rules, Student, hartung_knapp
from registry.stats.pooling.robust import sandwich
from registry.stats.pooling.studies import SINGULAR, Batch, numbers
from registry.stats.scales import Floats


@dataclass(frozen=True)
class Coefficient:
    estimate: float
    se: float
    df: float
    ci_lower: float
    ci_upper: float
    p: float


@dataclass(frozen=True)
class Omnibus:
    """The test that every coefficient but the intercept is zero."""

    statistic: float
    """F, or χ² where `denominator_df` is infinite."""
    df: int
    denominator_df: float
    p: float


@dataclass(frozen=True)
class Regression:
    k: int
    coefficients: tuple[Coefficient, ...]
    omnibus: Omnibus
    tau2: float
    """The between-study variance that the moderators leave unexplained."""


def regress(
    estimates: ArrayLike,
    variances: ArrayLike,
    design: ArrayLike,
    *,
    method: Method = "reml",
    ci: ConfidenceMethod | None = None,
    level: float = 0.95,
    correlation: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Regression:
    """Regress estimates on a design with a row per study and the intercept first.

    The options are those of `synthesize`; the tests are Knapp and Hartung's (2003).
    """
    rules = Rules.of(method, ci, level)
    batch = Batch.of(estimates, variances, correlation, groups)
    matrix = _design(design, batch)
    ((_, columns, studies),) = batch.blocks()
    pools = studies.with_design(matrix[columns[:, 0]])
    tau2 = between_study_variance(pools, method)
    fit = pools.weighted(1 / (pools.v + tau2))
    beta, slopes = fit.coefficients[0], len(matrix.T) - 1
    if studies.groups is None:
        inflation, df = hartung_knapp(fit, pools.df, rules.ci)
        covariance, dfs, shrinkage = inflation * fit.covariance[0], [df] * len(beta), 1.0
    else:
        robust = sandwich(fit, studies.groups)
        if robust is None or (wishart := robust.df(slice(1, None))) <= slopes - 1:
            raise InvalidValue(
                "There are too few independent groups of studies for a robust meta-regression: "
                "each moderator value, or its trend, must rest on several groups."
            )
        covariance, dfs = robust.covariance, [robust.df(slice(j, j + 1)) for j in range(len(beta))]
        df = wishart - slopes + 1  # Hotelling's T² as an F
        shrinkage = df / wishart
    _check_covariance(covariance[1:, 1:], fit.covariance[0, 1:, 1:])
    wald = float(beta[1:] @ np.linalg.solve(covariance[1:, 1:], beta[1:]))
    distributions = map(Student, beta, np.sqrt(covariance.diagonal()), dfs)
    return Regression(
        k=len(studies),
        coefficients=tuple(_coefficient(distribution, level) for distribution in distributions),
        omnibus=_omnibus(shrinkage * wald, slopes, df),
        tau2=tau2.item(),
    )


def _coefficient(estimate: Student, level: float) -> Coefficient:
    p = 2 * Student(abs(estimate.centre), estimate.scale, estimate.df).below(0)
    figures = estimate.centre, estimate.scale, estimate.df, *estimate.interval(level), p
    return Coefficient(*np.array(figures).tolist())


def _omnibus(wald: float, df: int, denominator_df: float) -> Omnibus:
    if np.isinf(denominator_df):
        return Omnibus(wald, df, denominator_df, float(chdtrc(df, wald)))
    return Omnibus(wald / df, df, denominator_df, float(fdtrc(df, denominator_df, wald / df)))


def _design(given: ArrayLike, batch: Batch) -> Floats:
    design = numbers(given, "moderators")
    if not (batch.single and design.ndim == 2 and len(design) == batch.y.size):
        raise InvalidValue("A meta-regression takes one pool, and a design with a row per study.")
    used = design[batch.v[0] > 0]
    k, p = used.shape
    if p < 2 or not np.isfinite(used).all() or (used[:, 0] != 1).any():
        raise InvalidValue("The design needs a column of ones, then finite moderator values.")
    if k <= p:
        raise InvalidValue(
            f"A meta-regression with {p} coefficients needs at least {p + 1} studies, and has {k}."
        )
    lengths = np.linalg.norm(used, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(used / lengths, tol=SINGULAR) < p:
        raise InvalidValue(
            "The moderator's effect cannot be estimated: it does not vary between these studies, "
            "or repeats another moderator."
        )
    return design


def _check_covariance(estimated: Floats, modelled: Floats) -> None:
    if np.linalg.eigvals(np.linalg.solve(modelled, estimated)).real.min() < SINGULAR**1.5:
        raise InvalidValue(
            "The moderator cannot be tested: the studies leave no residual variation from which "
            "to estimate its standard error."
        )
