"""Normal distributions averaged over the confidence distribution of τ².

After Nagashima, Noma and Furukawa (2019), with quadrature for their random draws.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr, ndtri, xlogy

from registry.stats.pooling.heterogeneity import q_profile
from registry.stats.pooling.model import Pools, dot
from registry.stats.pooling.roots import find_roots
from registry.stats.scales import Floats

SUPPORT = np.array([1e-9, 1 - 1e-9])
"""The quantiles of τ² between which to integrate."""

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(96)


@dataclass(frozen=True)
class Mixture:
    """Normal distributions, a row each, and their masses."""

    means: Floats
    sds: Floats
    masses: Floats

    def below(self, limit: float) -> Floats:
        return dot(self.masses, ndtr((limit - self.means) / self.sds))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The upper end is the lower end of the mirror image, so both are found at once."""
        tail, centre, unit = (1 - level) / 2, self.means[0], self.sds[0]
        sides = np.array([1.0, -1.0])[:, None, None]
        means, sds = sides * (self.means - centre) / unit, self.sds / unit

        def excess(end: Floats) -> Floats:
            return np.log(dot(self.masses, ndtr((np.sinh(end)[:, None] - means) / sds)) / tail)

        # The ends of the components bracket the mixture's, and span decades: hence arcsinh.
        ends = means + ndtri(tail) * sds
        near, far = np.arcsinh(ends.max(axis=1)), np.arcsinh(ends.min(axis=1))
        lower, mirrored = unit * np.sinh(find_roots(excess, near, far, excess(near), excess(far)))
        return centre + lower, centre - mirrored


@dataclass(frozen=True)
class Mixtures:
    """What the studies say when τ² is taken as uncertain, not as known."""

    mean: Mixture
    """Of the pooled mean: N(μ̂, 1/Σw) at each τ²."""
    new_setting: Mixture
    """Of the true value in a new setting: N(μ̂, τ² + 1/Σw) at each τ²."""


def confidence_mixtures(pools: Pools) -> Mixtures:
    """Q(τ²) is χ², which gives τ² a mass at zero and a density, smooth in ln(τ² + 1/Σw)."""
    ends, floor = q_profile(pools, SUPPORT), pools.fixed.variance
    low, high = np.log1p(ends / floor)
    half = (high - low) / 2
    nodes = floor * np.expm1(low + half * (1 + NODES[:, None]))
    widths = half * NODE_WEIGHTS[:, None] * (nodes + floor)

    tau2 = np.vstack([ends[:1], nodes])
    means, variances, q, decline = pools.along(
        tau2, lambda fit: np.array([fit.mean, fit.variance, fit.q, fit.q_decline])
    )
    density = _chi_squared_density(q[1:], pools.df) * decline[1:]
    masses = np.vstack([chdtrc(pools.df, q[:1]), widths * density])
    masses /= masses.sum(axis=0)
    return Mixtures(
        mean=Mixture(means, np.sqrt(variances), masses),
        new_setting=Mixture(means, np.sqrt(tau2 + variances), masses),
    )


def _chi_squared_density(q: Floats, df: int) -> Floats:
    q = np.maximum(q, np.finfo(float).tiny)  # With 1 df it is infinite at zero.
    return np.asarray(np.exp(xlogy(df / 2 - 1, q / 2) - q / 2 - gammaln(df / 2)) / 2)
