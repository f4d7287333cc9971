"""What a synthesis returns. NaN stands for what is undefined or withheld."""

from collections import defaultdict
from dataclasses import dataclass, fields
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from registry.domain.metrics import Scale
from registry.stats.pooling.model import Indices
from registry.stats.scales import Floats, from_scale

PerPool: TypeAlias = Any
"""A Python number for one pool; for a batch, an array with a value per pool."""


@dataclass(frozen=True)
class Estimate:
    estimate: PerPool
    se: PerPool
    ci_lower: PerPool
    ci_upper: PerPool


@dataclass(frozen=True)
class LeaveOneOut:
    """The pool refitted without each study in turn. Every field is shaped like the input."""

    estimate: Floats
    ci_lower: Floats
    ci_upper: Floats
    tau2: Floats
    residual: Floats
    """The study's distance from the mean of the others, in standard deviations."""
    cooks_distance: Floats
    """The square of how far the mean moves, in standard errors of the whole pool."""
    influential: NDArray[np.bool_]
    """Cook's distance exceeds 0.455, the median of χ² with 1 df, among three studies or more."""


@dataclass(frozen=True, repr=False)
class Pooled(Estimate):
    k: PerPool
    df: PerPool
    """Of the t distribution that goes with `se`; infinite for a z interval."""
    pi_lower: PerPool
    pi_upper: PerPool
    probability: PerPool
    """That the true value in a new setting lies within the acceptance limits."""
    tau2: PerPool
    tau2_lower: PerPool
    tau2_upper: PerPool
    q: PerPool
    q_p: PerPool
    i2: PerPool
    weights: Floats
    fixed: Estimate
    conventional: Estimate
    """DerSimonian-Laird with a z interval."""
    leave_one_out: LeaveOneOut
    withheld: tuple[str, ...]
    """What the dependence between studies kept from being computed, and why."""

    def __repr__(self) -> str:
        if np.ndim(self.k):
            return f"Pooled({len(self.k):,} pools)"
        return (
            f"Pooled(k={self.k}, estimate={self.estimate:.4g}, "
            f"ci=({self.ci_lower:.4g}, {self.ci_upper:.4g}), "
            f"pi=({self.pi_lower:.4g}, {self.pi_upper:.4g}), "
            f"tau2={self.tau2:.4g}, i2={self.i2:.3g})"
        )


Figures = dict[str, Floats]
Result = TypeVar("Result", Estimate, LeaveOneOut, Pooled)

LOCATIONS = ("estimate", "ci_lower", "ci_upper", "pi_lower", "pi_upper")


class Sheet:
    """Named arrays that blocks of pools fill in. What none fills stays NaN."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._arrays: Figures = defaultdict(np.full(shape, np.nan).copy)

    def __getitem__(self, name: str) -> Floats:
        return self._arrays[name]

    def __setitem__(self, places: Indices | tuple[Indices, Indices], figures: Figures) -> None:
        for name, values in figures.items():
            self._arrays[name][places] = values

    def read(
        self, kind: type[Result], rows: int | slice, scale: Scale = "identity", **given: Any
    ) -> Result:
        """A result of these rows, with its estimates and interval ends back from the scale."""
        for name in {field.name for field in fields(kind)} - given.keys():
            values = self[name][rows]
            if name in LOCATIONS and scale != "identity":
                values = from_scale(values, scale) / (100 if scale == "logit" else 1)
            given[name] = values if values.ndim else values.item()
        return kind(**given)
