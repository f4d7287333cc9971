"""Fit many pools in as few calls as their options allow."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np

from registry.analyses.synthesis.members import Members, dependence, inference, limits
from registry.domain.metrics import Scale
from registry.domain.options import Variances
from registry.domain.results import Refit, StudyRow, Summary
from registry.gate.pool import Pool
from registry.stats import pooling
from registry.stats.pooling.results import LOCATIONS
from registry.stats.scales import Floats, from_scale

Figures = dict[str, Any]

_POOLED = (*LOCATIONS, "se", "tau2", "tau2_lower", "tau2_upper", "q", "q_p", "i2", "probability")
_FEWEST_ROBUST_DF = 4
_FRAGILE = (
    "The robust interval has only {df:.1f} degrees of freedom. Below 4 it is not to be trusted, "
    "and can be too narrow when the groups happen to agree."
)
_SUMMARY = [each.name for each in fields(Summary)]
_REFIT = [each.name for each in fields(Refit) if each.name != "study"]


def fit(pools: Sequence[Pool], variances: Variances | None = None) -> list[Figures]:
    """For each pool, the pooled fields of its `Synthesis`."""
    batches = defaultdict[Hashable, list[Pool]](list)
    for pool in pools:
        options = pool.options
        settings = options.method, options.ci, options.pi, options.level, options.accept
        is_alone = pool.dependences or options.overlap == "robust"
        batches[pool if is_alone else (settings, pool.scale, len(pool.candidates))].append(pool)
    fitted = {
        pool: figures
        for batch in batches.values()
        for pool, figures in zip(batch, _fit(batch, variances), strict=True)
    }
    return [fitted[pool] for pool in pools]


def _fit(pools: Sequence[Pool], variances: Variances | None) -> Iterator[Figures]:
    first, scale = pools[0], pools[0].scale
    members = [Members.of(pool, variances or pool.options.variances) for pool in pools]
    pooled = pooling.synthesize(
        *_arrays(members), **inference(first), pi=first.options.pi, accept=limits(first)
    )
    textbook = pooled.fixed, pooled.conventional
    if first.options.overlap != "robust" and any(each.kind != "own" for each in members):
        values, own = _arrays([Members.of(pool, "own") for pool in pools])
        textbook = pooling.textbook(values, own, first.options.level, **dependence(first))

    is_fragile = first.options.overlap == "robust" and pooled.df < _FEWEST_ROBUST_DF
    cautions = (_FRAGILE.format(df=pooled.df),) if is_fragile else ()

    whole = zip(*_columns(pooled, _POOLED, scale), strict=True)
    fixed, conventional = (_summaries(each, scale) for each in textbook)
    rows = [each.row for pool in pools for each in pool.candidates]
    studies = _entered(rows, members, pooled.weights)
    refits = map(Refit, [row.study for row in rows], *_columns(pooled.leave_one_out, _REFIT, scale))
    for figures, used in zip(whole, members, strict=True):
        yield dict(zip(_POOLED, figures, strict=True)) | {
            "variances": used.kind,
            "fixed": next(fixed),
            "conventional": next(conventional),
            "studies": tuple(islice(studies, len(used.values))),
            "leave_one_out": tuple(islice(refits, len(used.values))),
            "notes": pooled.withheld + cautions,
        }


def _entered(
    rows: Sequence[StudyRow], members: Sequence[Members], weights: Floats
) -> Iterator[StudyRow]:
    """Copies of the rows, since a study enters its stratum with another weight."""
    columns: dict[str, Iterable[Any]] = {
        each.name: map(attrgetter(each.name), rows) for each in fields(StudyRow)
    }
    values, variances = _arrays(members)
    columns["weight"] = weights.ravel().tolist()
    columns["pooled_value"] = values.ravel().tolist()
    columns["pooled_variance"] = variances.ravel().tolist()
    return map(StudyRow, *columns.values())


def _arrays(members: Sequence[Members]) -> Any:
    """A row per pool; a lone pool stays flat, as one with dependent studies must."""
    stacked = np.array([(each.values, each.variances) for each in members])
    return stacked[0] if len(members) == 1 else stacked.swapaxes(0, 1)


def _columns(source: object, names: Sequence[str], scale: Scale) -> Iterator[list[Any]]:
    """Flat, on the metric's own scale, and with None for what is undefined."""
    for name in names:
        values = np.ravel(getattr(source, name))
        values = from_scale(values, scale) if name in LOCATIONS else values
        yield np.where(np.isfinite(values), values, np.array(None)).tolist()


def _summaries(source: pooling.Estimate, scale: Scale) -> Iterator[Summary | None]:
    rows = zip(*_columns(source, _SUMMARY, scale), strict=True)
    return (None if None in row else Summary(*row) for row in rows)
