"""Studies as the caller gives them: checked, and arranged in blocks that need no padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from registry.domain.errors import InvalidValue
from registry.stats.pooling.model import BLOCK, Indices, LinearPools, Pools
from registry.stats.scales import Floats, as_floats

LARGEST = 1e25
"""Of an estimate, a standard error or its reciprocal; beyond it squared weights overflow."""

WIDEST = 1e12
"""Of the ratio between two variances under a design matrix; beyond it leverages lose all digits."""

SINGULAR = 1e-10
"""An eigenvalue below this is zero, in a matrix whose entries are at most one."""


@dataclass(frozen=True)
class Studies:
    """Pools of k studies each, shaped (k, pools) and sorted by variance.

    Dependent studies come one pool at a time.
    """

    y: Floats
    v: Floats
    correlation: Floats | None = None
    groups: Indices | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def independent(self) -> bool:
        return self.correlation is None and self.groups is None

    @cached_property
    def pools(self) -> Pools:
        if self.correlation is None:
            return Pools(self.y, self.v)
        return self.with_design(np.ones_like(self.y))

    def with_design(self, design: Floats) -> LinearPools:
        if self.v.max() > WIDEST * self.v.min():
            raise InvalidValue(
                "The standard errors differ more than a millionfold, which is too much for "
                "dependent studies or a meta-regression. Check their units."
            )
        if self.correlation is None:
            return LinearPools(self.y, self.v, design)
        # V + τ²I is diagonal in V's eigenbasis, where the estimates are therefore independent.
        # Decomposing a root of V keeps the digits of its small eigenvalues.
        axes, sd, _ = np.linalg.svd(np.sqrt(self.v) * np.linalg.cholesky(self.correlation))
        return LinearPools(axes.T @ self.y, sd[:, None] ** 2, axes.T @ design)

    def weights(self, tau2: Floats) -> Floats:
        """Each study's share of the pooled mean, in %. Correlation can make one negative."""
        if self.correlation is None:
            return 100 * self.pools.fit(tau2).leverage
        covariance = self.correlation * np.sqrt(self.v * self.v.T) + tau2 * np.eye(len(self))
        weights = np.linalg.solve(covariance, np.ones_like(self.y))
        return np.asarray(100 * weights / weights.sum())

    def without_each(self) -> Iterator["Studies"]:
        """Every pool less its first study, then less its second, and so on, in blocks."""
        k = len(self)
        step = max(1, BLOCK // self.y.size) if self.independent else 1
        places = np.arange(k - 1)[:, None]
        for first in range(0, k, step):
            yield self.select(places + (places >= np.arange(first, min(first + step, k))))

    def select(self, kept: Indices) -> "Studies":
        """For each column of `kept`, every pool with those studies alone."""
        return Studies(
            self.y[kept].reshape(len(kept), -1),
            self.v[kept].reshape(len(kept), -1),
            None if self.correlation is None else self.correlation[kept, kept.T],
            None if self.groups is None else self.groups[kept[:, 0]],
        )


@dataclass(frozen=True)
class Batch:
    """A pool per row, with NaN for an absent study."""

    y: Floats
    v: Floats
    single: bool = False
    correlation: Floats | None = None
    groups: Indices | None = None

    @classmethod
    def of(
        cls,
        estimates: ArrayLike,
        variances: ArrayLike,
        correlation: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "Batch":
        y, v = numbers(estimates, "estimates"), numbers(variances, "variances")
        _check_studies(y, v)
        labels = [getattr(given, "axes", None) for given in (estimates, variances)]
        if labels[0] and labels[1] and not labels[0][0].equals(labels[1][0]):
            raise InvalidValue("The estimates and variances have different indexes. Align them.")
        if correlation is not None and groups is not None:
            raise InvalidValue("Give a correlation matrix or groups, not both.")
        if y.ndim == 2 and (correlation is not None or groups is not None):
            raise InvalidValue("Dependent studies are pooled one pool at a time: give 1-D arrays.")
        return cls(
            np.atleast_2d(y),
            np.atleast_2d(v),
            y.ndim == 1,
            None if correlation is None else _correlation(correlation, len(y)),
            None if groups is None else _groups(groups, len(y)),
        )

    @cached_property
    def sizes(self) -> Indices:
        return np.asarray(np.count_nonzero(self.v > 0, axis=1))

    def blocks(self) -> Iterator[tuple[Indices, Indices, Studies]]:
        """The pools that have studies, a size at a time, with the rows and columns they fill."""
        for k in sorted(set(self.sizes.tolist()) - {0}):
            alike = np.flatnonzero(self.sizes == k)
            step = max(1, BLOCK // k)
            for first in range(0, len(alike), step):
                rows = alike[first : first + step]
                columns = np.lexsort((self.y[rows], self.v[rows]))[:, :k].T.copy()
                yield rows, columns, self._studies(rows, columns)

    def _studies(self, rows: Indices, columns: Indices) -> Studies:
        return Studies(
            self.y[rows, columns],
            self.v[rows, columns],
            None if self.correlation is None else self.correlation[columns, columns.T],
            None if self.groups is None else self.groups[columns[:, 0]],
        )


def numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return as_floats(values)
    except (TypeError, ValueError):
        raise InvalidValue(f"The {name} must be numbers, in rows of equal length.", name) from None


def _check_studies(y: Floats, v: Floats) -> None:
    if y.shape != v.shape or y.ndim not in (1, 2):
        raise InvalidValue(
            f"The estimates have shape {y.shape} and the variances {v.shape}. Give one of each "
            "per study: two 1-D arrays, or two 2-D arrays with a pool per row, padded with NaN."
        )
    faults = {
        "Give both, or NaN for both.": np.isnan(y) != np.isnan(v),
        "A variance must be positive and finite.": (v <= 0) | np.isinf(v),
        "An estimate must be finite.": np.isinf(y),
        "That is too extreme to compute with: change the unit.": (
            (abs(y) > LARGEST) | (v > LARGEST**2) | (v < LARGEST**-2)
        ),
    }
    for remedy, faulty in faults.items():
        if faulty.any():
            at = tuple(np.argwhere(faulty)[0].tolist())
            raise InvalidValue(
                f"The study at index {list(at)} has estimate {y[at]:g} and variance {v[at]:g}. "
                + remedy
            )


def _correlation(given: ArrayLike, k: int) -> Floats:
    matrix = numbers(given, "correlations")
    if not (
        matrix.shape == (k, k)
        and np.isfinite(matrix).all()
        and np.allclose(matrix, matrix.T)
        and np.allclose(matrix.diagonal(), 1)
    ):
        raise InvalidValue(
            f"The correlation matrix must be {k} by {k} and symmetric, with ones on its diagonal.",
            "correlation",
        )
    if (np.linalg.eigvalsh(matrix) < SINGULAR).any():
        raise InvalidValue(
            "The correlation matrix is not positive definite: a study repeats others entirely, or "
            "the correlations contradict each other. Leave such a study out, or correct them.",
            "correlation",
        )
    return matrix


def _groups(given: ArrayLike, k: int) -> Indices:
    labels = np.asarray(given, dtype=object)
    if labels.shape != (k,) or any(str(label) in ("None", "nan", "<NA>") for label in labels):
        raise InvalidValue(f"Give a group label for each of the {k} studies.", "groups")
    return np.unique(labels.astype(str), return_inverse=True)[1]
