"""A figure from a paper, with its uncertainty, on the scale on which it is pooled."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import inf, log, pi, sqrt

from scipy.special import ndtri, stdtrit

from registry.domain.metrics import Metric, Scale
from registry.domain.records import STATED, Estimate, VarianceSource
from registry.stats.scales import from_scale, stretch, to_scale

USUAL_LEVEL = 0.95
CORRELATION = 0.5
"""Assumed between one participant's errors, where a paper may have ignored it."""
_SE_PER_ARM = {"quartiles": sqrt(pi / 2) / ndtri(0.75), "loa": 1 / ndtri(0.975)}
"""Times √n, for normal errors: a median's from half its IQR, a mean's from half its limits."""


def variance_sources(figure: Estimate, metric: Metric) -> Iterator[VarianceSource]:
    """All that the figure's own row offers, the best first."""
    if figure.scaled is not None:
        yield "paired data"
        return
    if figure.se:
        yield "se"
    if figure.variance:
        yield "variance"
    if figure.ci_lower is not None:
        yield "interval"
    if figure.sd:
        yield "sd"
    if figure.q1 is not None:
        yield "quartiles"
    if figure.loa_lower is not None:
        yield "loa"
    if metric.scale == "logit" and figure.participants:
        yield "binomial"


def on_pooling_scale(
    figure: Estimate, scale: Scale, to_percent: float
) -> tuple[float | None, float | None]:
    """The value and its variance; `to_percent` is 100 for a share given as a fraction, else 1."""
    if figure.variance_from == "paired data":
        return figure.scaled, figure.scaled_variance
    own = figure.estimate * to_percent
    if scale == "logit" and own in (0, 100):
        return _share_at_a_bound(own, figure.participants or _implied_size(figure, to_percent))
    if scale == "log" and own <= 0:
        return None, None
    value = own if scale == "identity" else float(to_scale(own, scale))
    match figure.variance_from, figure.ci_lower, figure.ci_upper, figure.participants:
        case "interval", float(lower), float(upper), _:
            z = _critical(figure.ci_level or USUAL_LEVEL, None)
            arm = _mean_arm(value, lower * to_percent, upper * to_percent, scale)
            return value, (arm / z) ** 2 if arm < inf else None
        case "quartiles" | "loa" as source, _, _, int(n):
            arm = _mean_arm(value, *figure.ends[source], scale)
            return value, float(_SE_PER_ARM[source] * arm) ** 2 / n if arm < inf else None
        case "binomial", _, _, int(n):
            return value, 1e4 / (n * own * (100 - own))
    se = standard_error(figure)
    if se and scale != "identity":
        se *= to_percent * float(stretch(own, scale))
    return value, se and se * se


@dataclass(slots=True)
class Allowance:
    """What a paper's figure needs before it is smoothed with others, on the pooling scale."""

    bias: float
    """To add to the value."""
    design_effect: float
    """By which to multiply the variance."""


def allowance(
    figure: Estimate, metric: Metric, variance: float, participants: int | None
) -> Allowance:
    """Allow for samples that were taken as independent, and for a size's tendency to run low.

    `variance` is the figure's own. If it is unknown whether the paper clustered, the variance
    assumes that it did not, and the bias takes the middle of the two cases.
    """
    effect = _design_effect(figure, participants)
    likely = effect if figure.clustered is False else (1 + effect) / 2
    return Allowance(bias(metric, likely * variance), effect)


def _design_effect(figure: Estimate, participants: int | None) -> float:
    """A variance that we derived from the number of participants needs none."""
    is_stated = figure.variance_from in STATED
    if figure.clustered or not (is_stated and participants and figure.samples):
        return 1.0
    return 1 + CORRELATION * max(figure.samples / participants - 1, 0)


def bias(metric: Metric, variance: float) -> float:
    """A paper offers no jackknife. These factors were chosen on simulated log-normal errors."""
    if metric.scale != "log" or metric.quantity == "log-ratio":
        return 0.0
    factor = {"mean": 0.5, "variance": 0.5, "rms": 2.0}.get(metric.aggregate, 0.0)
    return min(factor * variance, sqrt(variance))


def standard_error(figure: Estimate) -> float | None:
    """On the figure's own scale, where it is stated there."""
    if figure.variance and figure.variance_from == "variance":
        return sqrt(figure.variance)
    if figure.se:
        return figure.se
    return figure.sd / sqrt(figure.participants) if figure.sd and figure.participants else None


def interval(
    value: float, variance: float, scale: Scale, level: float, df: float | None
) -> tuple[float, float]:
    arm = _critical(level, df) * sqrt(variance)
    ends = value - arm, value + arm
    lower, upper = ends if scale == "identity" else from_scale(ends, scale).tolist()
    return lower, upper


@lru_cache(maxsize=64)
def _critical(level: float, df: float | None) -> float:
    return float(stdtrit(df, (1 + level) / 2) if df else ndtri((1 + level) / 2))


def _mean_arm(value: float, lower: float, upper: float, scale: Scale) -> float:
    """The mean length of an interval's two arms on the pooling scale.

    An interval that was made on the figure's own scale can come near an edge, where its arm grows
    without bound. Such an arm counts for at most twice the other, or twice ln 2 if that is more.
    """
    if scale == "identity":
        return (upper - lower) / 2
    down, up = (
        abs(float(to_scale(end, scale)) - value) if _inside(end, scale) else inf
        for end in (lower, upper)
    )
    longest = 2 * max(min(down, up), log(2))
    return (min(down, longest) + (min(up, longest) if scale == "logit" else up)) / 2


def _inside(value: float, scale: Scale) -> bool:
    return value > 0 and (scale == "log" or value < 100)


def _share_at_a_bound(
    share: float, participants: float | None
) -> tuple[float | None, float | None]:
    """The empirical logit: half a participant is added to each side (Haldane, 1956)."""
    if not participants:
        return None, None
    hits = share / 100 * participants + 0.5
    misses = participants + 1 - hits
    return float(to_scale(100 * hits / (hits + misses), "logit")), 1 / hits + 1 / misses


def _implied_size(figure: Estimate, to_percent: float) -> float | None:
    """The n whose exact interval around 0% or 100% has the width that was reported."""
    width = ((figure.ci_upper or 0) - (figure.ci_lower or 0)) * to_percent / 100
    tail = (1 - (figure.ci_level or USUAL_LEVEL)) / 2
    return log(tail) / log(1 - width) if 0 < width < 1 else None
