"""Least squares with CR2 errors (Bell and McCaffrey, 2002), in time linear in the samples.

In an orthonormal basis Q, all that CR2 needs of a participant is their leverage M = QᵢᵀQᵢ and their
score Qᵢᵀeᵢ, because Qᵢᵀ(I − QᵢQᵢᵀ)^−½ = (I − M)^−½ Qᵢᵀ: a 2 × 2 matrix for a line, however many
samples they gave.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from registry.stats.scales import Floats
from registry.stats.study.clustered import Clustered
from registry.stats.study.groups import Groups
from registry.stats.study.rounding import ROUNDING, gap

_SINGULAR = 1e-6
"""An eigenvalue of I − M below this: without that participant there would be no fit."""


@dataclass(frozen=True)
class Design:
    """A polynomial in x. A contrast is a weighted sum of its coefficients, the constant first."""

    basis: Floats
    to_basis: Floats
    """Turns powers of x, or a contrast, into coordinates in the basis."""
    participants: Groups

    @classmethod
    def of(cls, x: Floats, participants: Groups, degree: int) -> "Design | None":
        """None if x has too few distinct values."""
        if len(x) <= degree:
            return None
        powers = (x ** np.arange(degree + 1)[:, None]).T
        basis, triangle = np.linalg.qr(powers)
        if np.any(np.abs(triangle.diagonal()) <= ROUNDING * np.abs(triangle).max(axis=0)):
            return None
        return cls(basis, np.linalg.inv(triangle), participants)

    @cached_property
    def leverage(self) -> Floats:
        columns = self.basis.T.copy()  # so that each product lies in one piece
        return self.participants.sums((columns[:, None] * columns).T)

    @cached_property
    def adjustment(self) -> Floats:
        """(I − M)^−½; NaN for a participant on whom the fit rests, whose error cannot be seen."""
        values, vectors = np.linalg.eigh(self.leverage)
        roots = np.where(1 - values > _SINGULAR, 1 - values, np.nan) ** -0.5
        return np.asarray((vectors * roots[:, None, :]) @ vectors.mT)

    def df(self, directions: Floats) -> float:
        """Degrees of freedom of the CR2 covariance along orthonormal columns in the basis.

        The T² approximation of Tipton and Pustejovsky (2015); for one column, Satterthwaite's.
        """
        q, projection = directions.shape[1], directions @ directions.T
        return float(q * (q + 1) / (projection.ravel() @ self._variance @ projection.ravel()))

    @cached_property
    def _variance(self) -> Floats:
        """The total variance of the CR2 covariance, as a quadratic form in a projection.

        It sums Γ ⊗ Γ over all pairs of participants, where Γ is the covariance of their adjusted
        scores: M for one with themself, else −SᵢᵀSⱼ with S = M (I − M)^−½. That sum factorises.
        """
        spill = self.leverage @ self.adjustment
        moments = _outer_sum(spill)
        all_pairs = np.einsum("aibk,ajbl->ijkl", moments, moments)
        total = _outer_sum(self.leverage) + all_pairs - _outer_sum(spill @ spill)
        return np.reshape(total + total.transpose(1, 2, 3, 0), (spill[0].size, -1))


def _outer_sum(matrices: Floats) -> Floats:
    flat = matrices.reshape(len(matrices), -1)
    return (flat.T @ flat).reshape(2 * matrices.shape[1:])


@dataclass(frozen=True)
class Fit:
    """Coefficients, and what each participant does to them, in the design's basis."""

    design: Design
    coefficients: Floats
    residuals: Floats
    sd: float
    scores: Floats
    deviations: Floats
    """Their outer products add up to the covariance."""
    shifts: Floats
    """What the coefficients lose when each participant is left out."""

    def contrast(self, weights: ArrayLike) -> Clustered:
        direction = np.asarray(weights) @ self.design.to_basis
        length = float(np.linalg.norm(direction))
        estimate = float(self.coefficients @ direction)
        magnitude = length * float(np.linalg.norm(self.coefficients))
        return Clustered(
            estimate=estimate if abs(estimate) > ROUNDING * magnitude else 0.0,
            deviations=self.deviations @ direction,
            df=self.design.df(direction[:, None] / length),
            magnitude=magnitude,
        )

    def jackknife(self, weights: ArrayLike) -> Clustered:
        """With CR3 errors: what the contrast loses when each participant is left out."""
        direction = np.asarray(weights) @ self.design.to_basis
        return replace(self.contrast(weights), deviations=self.shifts @ direction)

    def classical(self, weights: ArrayLike) -> Clustered:
        """As if the samples were independent, with equal variances."""
        errors = self.sd * np.asarray(weights) @ self.design.to_basis
        df = len(self.residuals) - len(self.coefficients)
        return replace(self.contrast(weights), deviations=errors, df=df)

    def test(self, expected: ArrayLike) -> tuple[float, float, float]:
        """F, its denominator's degrees of freedom, and p, for all the coefficients at once."""
        terms = len(self.coefficients)
        covariance = self.deviations.T @ self.deviations
        df = self.design.df(np.eye(terms)) - terms + 1
        noise = ROUNDING * (np.trace(covariance) + ROUNDING * np.sum(self.coefficients**2))
        if not (df > ROUNDING and np.linalg.eigvalsh(covariance)[0] > noise):
            return np.nan, np.nan, np.nan
        miss = self.coefficients - np.linalg.solve(self.design.to_basis, np.asarray(expected))
        f = miss @ np.linalg.solve(covariance, miss) * df / (terms * (df + terms - 1))
        return float(f), df, float(fdtrc(terms, df, f))

    def reweighted(self, weights: Floats) -> Floats:
        """The coefficients with each participant counted as often as a row of weights says."""
        leverage = np.tensordot(weights, self.design.leverage, 1)
        scores = weights @ self.scores
        solvable = np.linalg.det(leverage) > ROUNDING
        steps = np.full_like(scores, np.nan)
        steps[solvable] = np.linalg.solve(leverage[solvable], scores[solvable, :, None])[..., 0]
        return self.coefficients + steps


def least_squares(design: Design, y: Floats) -> Fit:
    coefficients = y @ design.basis
    residuals = gap(y, design.basis @ coefficients)
    scores = design.participants.sums(design.basis * residuals[:, None])
    deviations = np.einsum("gij,gj->gi", design.adjustment, scores)
    shifts = np.einsum("gij,gj->gi", design.adjustment, deviations)
    spare = len(y) - len(coefficients)
    sd = float(np.sqrt(residuals @ residuals / spare)) if spare else np.nan
    return Fit(design, coefficients, residuals, sd, scores, deviations, shifts)
