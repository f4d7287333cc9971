"""Pool one set of studies, or a batch of them, by the same code."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri

from registry.domain.errors import InvalidValue
from registry.domain.metrics import Scale
from registry.domain.options import (
    ConfidenceMethod,
    Limits,
    Method,
    PredictionMethod,
    check_choice,
    check_level,
)
from registry.stats.pooling.heterogeneity import q_profile
from registry.stats.pooling.inference import Mean, Rules, pooled_mean
from registry.stats.pooling.intervals import Intervals
from registry.stats.pooling.results import Estimate, Figures, LeaveOneOut, Pooled, Sheet
from registry.stats.pooling.studies import Batch, Studies, numbers
from registry.stats.scales import Floats

INFLUENTIAL = chdtri(1, 0.5)


def synthesize(
    estimates: ArrayLike,
    variances: ArrayLike,
    *,
    method: Method = "reml",
    ci: ConfidenceMethod | None = None,
    pi: PredictionMethod = "distribution",
    level: float = 0.95,
    scale: Scale = "identity",
    accept: Limits | None = None,
    correlation: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    own_variances: ArrayLike | None = None,
) -> Pooled:
    """Pool estimates with known sampling variances.

    Give two 1-D arrays for one pool, or two 2-D arrays with a pool per row and NaN where a
    study is absent. `ci` is distribution by default, and z under the fixed method. If the
    variances were smoothed, `own_variances` lets that interval see whether small studies are
    the noisier.

    The estimates, their variances and the limits `accept=(low, high)` are on the pooling scale.
    A log or logit `scale` takes the pooled estimates and their interval ends back from it, a
    logit to a proportion; standard errors and τ² stay on it.

    For one pool of dependent studies, give either their sampling `correlation` matrix, for
    generalised least squares, or a label per study in `groups`, for a cluster-robust interval,
    which takes the place of `ci`.
    """
    rules, limits = Rules.of(method, ci, level), _limits(accept)
    check_choice("pi", pi, get_args(PredictionMethod))
    check_choice("scale", scale, get_args(Scale))
    batch = Batch.of(estimates, variances, correlation, groups)
    own = batch.v if own_variances is None else Batch.of(estimates, own_variances).v
    whole, fixed, conventional = (Sheet(batch.sizes.shape) for _ in range(3))
    each = Sheet(batch.y.shape)
    for rows, columns, studies in batch.blocks():
        mean = pooled_mean(studies, rules)
        intervals = Intervals(studies, own[rows, columns], mean, rules)
        lower, upper = intervals.confidence
        whole[rows] = _summary(mean, studies, rules) | {"ci_lower": lower, "ci_upper": upper}
        each[rows, columns] = {"weights": studies.weights(mean.tau2)}
        if len(studies) > 1:
            each[rows, columns] = _leave_one_out(mean, studies, rules)
        if studies.groups is None:
            whole[rows] = _heterogeneity(studies, rules)
            whole[rows] = _prediction(intervals, pi, limits)
            fixed[rows], conventional[rows] = _textbook(studies, level)
    only = 0 if batch.single else slice(None)
    influential = (each["cooks_distance"] > INFLUENTIAL) & (batch.sizes > 2)[:, None]
    return whole.read(
        Pooled,
        only,
        scale,
        k=batch.sizes.item() if batch.single else batch.sizes,
        weights=each["weights"][only],
        fixed=fixed.read(Estimate, only, scale),
        conventional=conventional.read(Estimate, only, scale),
        leave_one_out=each.read(LeaveOneOut, only, scale, influential=influential[only]),
        withheld=tuple(_withheld(batch, whole, each)),
    )


def textbook(
    estimates: ArrayLike,
    variances: ArrayLike,
    level: float = 0.95,
    *,
    correlation: ArrayLike | None = None,
) -> tuple[Estimate, Estimate]:
    """The `fixed` and `conventional` results of `synthesize`, without the rest."""
    check_level(level)
    batch = Batch.of(estimates, variances, correlation)
    fixed, conventional = Sheet(batch.sizes.shape), Sheet(batch.sizes.shape)
    for rows, _, studies in batch.blocks():
        fixed[rows], conventional[rows] = _textbook(studies, level)
    only = 0 if batch.single else slice(None)
    return fixed.read(Estimate, only), conventional.read(Estimate, only)


def _summary(mean: Mean, studies: Studies, rules: Rules) -> Figures:
    lower, upper = mean.interval(rules.level)
    unknown = len(studies) == 1 and rules.method != "fixed"
    return {
        "estimate": mean.centre,
        "se": mean.scale,
        "df": np.full_like(lower, mean.df),
        "ci_lower": lower,
        "ci_upper": upper,
        "tau2": np.full_like(lower, np.nan) if unknown else mean.tau2,
    }


def _textbook(studies: Studies, level: float) -> Iterator[Figures]:
    for rules in (Rules("fixed", "z", level), Rules("dl", "z", level)):
        yield _summary(pooled_mean(studies, rules), studies, rules)


def _heterogeneity(studies: Studies, rules: Rules) -> Figures:
    pools = studies.pools
    if pools.df == 0:
        return {}
    q = pools.fixed.q
    figures = {"q": q, "q_p": chdtrc(pools.df, q), "i2": 100 * (1 - pools.df / q.clip(pools.df))}
    if rules.method != "fixed":
        tails = np.array([1 - rules.level, 1 + rules.level]) / 2
        figures["tau2_lower"], figures["tau2_upper"] = q_profile(pools, tails)
    return figures


def _prediction(intervals: Intervals, pi: PredictionMethod, limits: Floats | None) -> Figures:
    if len(intervals.studies) < 3 or intervals.rules.method == "fixed":
        return {}
    lower, upper = intervals.prediction(pi)
    figures = {"pi_lower": lower, "pi_upper": upper}
    if limits is not None:
        setting = intervals.new_setting(pi)
        figures["probability"] = (setting.below(limits[1]) - setting.below(limits[0])).clip(0, 1)
    return figures


def _leave_one_out(mean: Mean, studies: Studies, rules: Rules) -> Figures:
    """Full refits, τ² included, and the diagnostics of Viechtbauer and Cheung (2010)."""
    refits = []
    for others in studies.without_each():
        refit = pooled_mean(others, rules)
        refits.append(_summary(refit, others, rules) | {"inflation": refit.inflation})
    figures = {
        name: np.concatenate([refit[name] for refit in refits]).reshape(studies.y.shape)
        for name in refits[0]
    }
    # The unmodified Hartung-Knapp standard error of identical studies is zero.
    with np.errstate(divide="ignore", invalid="ignore"):
        figures["cooks_distance"] = ((mean.centre - figures["estimate"]) / mean.scale) ** 2
        if studies.independent:
            variance = figures["inflation"] * (studies.v + figures["tau2"]) + figures["se"] ** 2
            figures["residual"] = (studies.y - figures["estimate"]) / np.sqrt(variance)
    return figures


def _withheld(batch: Batch, whole: Sheet, each: Sheet) -> Iterator[str]:
    if batch.groups is not None:
        yield (
            "Q, I², the interval for τ², the prediction interval and the fixed-effect and "
            "conventional results are withheld: they need the correlation between dependent "
            "studies, which the robust method leaves unknown. Its τ² only sets the weights."
        )
        if np.isnan(whole["se"]).all():
            yield "The confidence interval is withheld: one group of studies has all the weight."
        elif np.isnan(each["se"][batch.v > 0]).any():
            yield "A leave-one-out interval is withheld where one group has all the weight."
    if batch.groups is not None or batch.correlation is not None:
        yield "Leave-one-out residuals are withheld: they take a study as independent of the rest."


def _limits(accept: Limits | None) -> Floats | None:
    if accept is None:
        return None
    given = numbers(np.array(accept, dtype=object), "acceptance limits")
    if given.shape == (2,):
        limits = np.where([limit is None for limit in accept], [-np.inf, np.inf], given)
        if limits[0] < limits[1]:
            return limits
    raise InvalidValue("Give accept=(low, high), the lower first; either may be None.", "accept")
