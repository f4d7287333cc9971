"""The numbers that a pool which passed the gate hands to the statistics."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from registry.domain.options import Variances
from registry.gate.dependence import correlations
from registry.gate.pool import Pool
from registry.stats.scales import Floats, to_scale
from registry.stats.study import smooth


@dataclass(frozen=True)
class Members:
    values: Floats
    variances: Floats
    kind: Literal["own", "smoothed", "partly smoothed"]

    @classmethod
    def of(cls, pool: Pool, variances: Variances) -> "Members":
        assert not pool.refusals, "no number may bypass the gate"
        rows = [each.row for each in pool.candidates]
        values = np.array([each.value for each in pool.candidates])
        own = np.array([row.variance for row in rows])
        sizes = [
            row.participants
            if variances == "smoothed" or (variances, row.variance_from) == ("auto", "paired data")
            else None
            for row in rows
        ]
        if pool.options.method == "fixed" or not any(sizes):
            return cls(values, own, "own")
        smoothed = smooth(own, np.array(sizes, float))
        kept = np.isnan(smoothed)
        return cls(
            np.where(kept, values, np.array([each.corrected for each in pool.candidates])),
            np.where(kept, own, smoothed),
            "partly smoothed" if kept.any() else "smoothed",
        )


def inference(pool: Pool) -> dict[str, Any]:
    """The arguments that `synthesize` and `regress` share."""
    options = pool.options
    return {"method": options.method, "ci": options.ci, "level": options.level, **dependence(pool)}


def dependence(pool: Pool) -> dict[str, Any]:
    if pool.options.overlap == "robust":
        return {"groups": [pool.groups[each.name] for each in pool.candidates]}
    return {"correlation": correlations(pool)} if pool.dependences else {}


def limits(pool: Pool) -> tuple[float, float] | None:
    """The acceptance limits on the pooling scale."""
    if not pool.options.accept:
        return None
    low, high = pool.options.accept
    ends = {"identity": (-np.inf, np.inf), "log": (0, np.inf), "logit": (0, 100)}[pool.scale]
    own = np.clip([ends[0] if low is None else low, ends[1] if high is None else high], *ends)
    with np.errstate(divide="ignore"):
        lower, upper = to_scale(own, pool.scale).tolist()
    return lower, upper
