"""What one study gives, by the plain method and by the default one."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from registry.domain.records import Estimate
from registry.stats import reported
from registry.stats.scales import from_scale
from registry.stats.study import Samples, difference, evaluate, replicates
from registry.stats.study.clustered import critical_t
from registry.stats.study.scaling import on_pooling_scale
from registry.stats.study.statistics import statistic_of


class Figure(NamedTuple):
    truth: float
    value: float | None
    variance: float | None
    """These three are on the pooling scale."""
    participants: int
    covers: bool = False
    width: float = np.nan
    """These two are of the study's own interval."""
    caution: str | None = None
    is_smoothed: bool = True


@cache
@np.errstate(all="ignore")
def true_value(population, metric, *, of_rival=False):
    """On the pooling scale, with nothing censored."""
    samples = replace(population.second_model() if of_rival else population, limit=0).samples()
    return float(on_pooling_scale(metric, statistic_of(metric, samples).estimate, len(samples)))


def from_rows(population, study, metric):
    """The plain method leaves unquantified samples out, and takes the CR2 t interval."""
    truth = true_value(population, metric)
    default = plain = _evaluated(study.samples(), metric)
    if study.limit:
        plain = _evaluated(study.samples(is_limit_known=False), metric)
    if plain.cr2_ci_lower is not None:
        plain = replace(plain, ci_lower=plain.cr2_ci_lower, ci_upper=plain.cr2_ci_upper)
    return [
        Figure(
            truth,
            result.corrected,
            result.scaled_variance,
            result.participants,
            *_interval(result.ci_lower, result.ci_upper, from_scale(truth, metric.scale)),
            result.caution,
        )
        for result in (plain, default)
    ]


def two_models(population, study, metric):
    """The plain method is the difference with its t interval; the default is the ratio."""
    first, second = (true_value(population, metric, of_rival=which) for which in (False, True))
    result = difference(study.samples(), study.second_model().samples(), metric)
    gap, arm = np.exp(first) - np.exp(second), critical_t(result.df) * result.se
    plain = _interval(result.estimate - arm, result.estimate + arm, gap)
    default = _interval(result.ratio_ci_lower, result.ratio_ci_upper, np.exp(first - second))
    log_ratio, people = np.log(result.ratio), result.participants
    return [
        Figure(gap, result.estimate, result.scaled_variance, people, *plain),
        Figure(
            first - second, log_ratio, result.log_ratio_variance, people, *default, result.caution
        ),
    ]


def paper_with_se(population, study, metric, *, clustered=True):
    result = _evaluated(study.samples(), metric)
    stated = {"se": result.se, "variance_from": "se", "clustered": clustered}
    return _from_paper(population, metric, result, stated)


def paper_that_does_not_say(population, study, metric):
    """It clustered, and is taken not to have."""
    return paper_with_se(population, study, metric, clustered=None)


def paper_with_interval(population, study, metric):
    """The percentile interval from resampling participants."""
    draws = from_scale(replicates(study.samples(), metric, 400), metric.scale)
    lower, upper = np.quantile(draws, [0.025, 0.975]).tolist()
    stated = {"ci_lower": lower, "ci_upper": upper, "variance_from": "interval", "clustered": True}
    return _from_paper(population, metric, _evaluated(study.samples(), metric), stated)


def paper_with_independent_samples(population, study, metric):
    result = _evaluated(Samples.of(predicted=study.predicted, observed=study.observed), metric)
    result = replace(result, participants=len(study.counts))
    return _from_paper(population, metric, result, {"se": result.se, "variance_from": "se"})


def _from_paper(population, metric, result, stated):
    """The plain method takes the figure and its variance as they stand."""
    subject = {"model": "model", "study": "study", "prediction": "population"}
    figure = Estimate(
        **subject, **stated, metric=metric.name, estimate=result.estimate, samples=result.samples
    )
    truth, people = true_value(population, metric), result.participants
    value, variance = reported.on_pooling_scale(figure, metric.scale, 1)
    allowed = reported.allowance(figure, metric, variance, people)
    return [
        Figure(truth, value, variance, people, is_smoothed=False),
        Figure(truth, value + allowed.bias, variance * allowed.design_effect, people),
    ]


def _evaluated(samples, metric):
    (result,), _ = evaluate(samples, [metric])
    return result


def _interval(lower, upper, truth):
    """Whether it covers the truth, and its width. No interval is a miss."""
    return (False, np.nan) if lower is None else (lower <= truth <= upper, upper - lower)
