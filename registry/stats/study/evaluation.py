"""Any metric of one study, from its definition."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse

import numpy as np

from registry.domain.metrics import Metric
from registry.domain.study_results import StudyEstimate
from registry.stats.scales import Floats
from registry.stats.study import notes, scaling
from registry.stats.study.line import with_log_line
from registry.stats.study.measure import Measure
from registry.stats.study.samples import Samples
from registry.stats.study.statistics import is_median, resample, with_uncertainty
from registry.stats.study.values import applies


@np.errstate(all="ignore")
def evaluate(
    samples: Samples, metrics: Iterable[Metric]
) -> tuple[tuple[StudyEstimate, ...], tuple[str, ...]]:
    """An estimate for each metric whose columns the study has, and notes on the whole study."""
    samples = with_log_line(samples)
    applicable = [metric for metric in metrics if applies(metric, samples)]
    # The medians share their resamples. The others go one at a time, which saves memory.
    estimates = dict(_together(samples, filter(is_median, applicable)))
    for metric in filterfalse(is_median, applicable):
        estimates.update(_together(samples, [metric]))
    return tuple(estimates[metric] for metric in applicable), tuple(notes.study_notes(samples))


def _together(
    samples: Samples, metrics: Iterable[Metric]
) -> Iterator[tuple[Metric, StudyEstimate]]:
    measures = [Measure.of(metric, samples) for metric in metrics]
    statistics = [measure.statistic for measure in measures if measure.statistic]
    results = iter(with_uncertainty(statistics, samples.participants))
    for each in measures:
        statistic = each.statistic
        yield each.metric, each.report(statistic, next(results)) if statistic else each.undefined()


@np.errstate(all="ignore")
def bootstrap(samples: Samples, metrics: Sequence[Metric], draws: int) -> list[Floats]:
    """Each metric's finite estimates on its pooling scale, from the same resamples."""
    samples = with_log_line(samples)
    measures = [Measure.of(metric, samples) for metric in metrics]
    statistics = [measure.statistic for measure in measures if measure.statistic]
    rows = iter(resample(statistics, samples.participants, draws))
    scaled = (
        scaling.on_pooling_scale(measure.metric, next(rows), int(measure.rows.sum()))
        if measure.statistic
        else np.empty(0)
        for measure in measures
    )
    return [row[np.isfinite(row)] for row in scaled]


def replicates(samples: Samples, metric: Metric, draws: int) -> Floats:
    """`bootstrap` for one metric."""
    return bootstrap(samples, [metric], draws)[0]
