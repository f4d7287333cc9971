"""Regression in which some values are known only to lie below a limit (Tobin, 1958)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr

from registry.stats.scales import Floats
from registry.stats.study.groups import Groups, Mask
from registry.stats.study.regression import Fit
from registry.stats.study.rounding import ROUNDING

_FURTHEST = 1e6
"""How far a censored row may lie from the others, in their spread, before precision runs out."""


@dataclass(frozen=True)
class CensoredFit(Fit):
    log_sd_shifts: Floats
    """What the log of the SD loses when each participant is left out."""

    def reweighted(self, weights: Floats) -> Floats:
        """To first order, which saves a maximisation per resample."""
        return self.coefficients + weights @ self.shifts


def censored_regression(
    start: Fit, x: Floats, y: Floats, below: Mask, people: Groups
) -> Fit | None:
    """Normal maximum likelihood, with the participant-level sandwich of R's `survreg`.

    `y` holds the limit where `below`. `start` is the least-squares fit to the other rows; their
    design also gives the degrees of freedom. None if, beside the censored rows, they are one point.
    """
    terms = len(start.coefficients)
    basis = np.vander(x, terms, increasing=True) @ start.design.to_basis
    if np.abs(basis).max() > _FURTHEST:
        return None
    residuals = y - basis @ start.coefficients
    spread = np.sqrt(np.mean(np.where(below, np.minimum(residuals, 0), residuals) ** 2))
    if spread <= ROUNDING * np.abs(y).max():
        return start  # A perfect fit that no limit contradicts: the likelihood has no maximum.

    likelihood = _Likelihood(np.column_stack([-basis, residuals / spread]), below)
    best = likelihood.maximum()
    scores, information = likelihood.derivatives(best)
    sd, step = spread / best[-1], best[:-1]
    to_coefficients = sd * np.vstack([np.eye(terms), -step / best[-1]])
    scores = people.sums(scores)
    influence = np.linalg.solve(information, scores.T).T
    shifts = influence @ to_coefficients
    return CensoredFit(
        design=start.design,
        coefficients=start.coefficients + sd * step,
        residuals=(residuals - basis @ (sd * step))[~below],
        sd=float(sd),
        scores=scores,
        deviations=shifts,
        shifts=shifts,
        log_sd_shifts=-influence[:, -1] / best[-1],
    )


@dataclass(frozen=True)
class _Likelihood:
    """In the parameters (β / σ, 1 / σ), in which it is concave (Olsen, 1978)."""

    rows: Floats
    """Times the parameters, the standardised residuals."""
    below: Mask

    def at(self, parameters: Floats) -> float:
        z = self.rows @ parameters
        measured = np.log(parameters[-1]) - z[~self.below] ** 2 / 2
        return float(measured.sum() + log_ndtr(z[self.below]).sum())

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and the observed information."""
        z = self.rows @ parameters
        hazard = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
        scores = self.rows * np.where(self.below, hazard, -z)[:, None]
        scores[~self.below, -1] += 1 / parameters[-1]
        information = (self.rows.T * np.where(self.below, hazard * (z + hazard), 1)) @ self.rows
        information[-1, -1] += np.sum(~self.below) / parameters[-1] ** 2
        return scores, information

    def maximum(self) -> Floats:
        """Newton's method, halving each step until it climbs."""
        parameters = np.eye(self.rows.shape[1])[-1]
        while True:
            scores, information = self.derivatives(parameters)
            gradient = scores.sum(axis=0)
            step = np.linalg.solve(information, gradient)
            height = self.at(parameters)
            while not self.at(parameters + step) > height:
                if not gradient @ step > ROUNDING * len(self.rows):
                    return np.asarray(parameters + step)
                step /= 2
            parameters = parameters + step
