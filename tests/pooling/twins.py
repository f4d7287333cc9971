"""Slow, plain versions of the methods, and simulated pools on which to compare them."""

import numpy as np
from scipy import integrate, optimize, stats


def hard_pools(count, seed):
    """Padded pools with variances over up to 12 decades, clusters, outliers and near ties."""
    random = np.random.default_rng(seed)
    shape = (count, 12)
    decades = random.choice([1, 3, 6, 12], (count, 1))
    spread = random.random(shape)
    clustered = random.random((count, 1)) < 0.5
    v = 10 ** (decades * np.where(clustered, spread.round() + 0.1 * random.random(shape), spread))
    tau2 = random.choice([0, 1], (count, 1)) * 10 ** (decades * random.random((count, 1)))
    outlying = np.where(random.random(shape) < 0.2, random.uniform(2, 10, shape), 1)
    y = random.normal(0, np.sqrt(v + tau2)) * outlying
    y *= random.choice([1, 1e-6], (count, 1), p=[0.97, 0.03])
    absent = np.arange(12) >= random.integers(2, 13, (count, 1))
    return np.where(absent, np.nan, y), np.where(absent, np.nan, v)


def log_likelihood(y, v, tau2, restricted):
    w = 1 / (v[:, None] + tau2)
    mean = y @ w / w.sum(0)
    deviance = (w * (y[:, None] - mean) ** 2 - np.log(w)).sum(0) + restricted * np.log(w.sum(0))
    return -deviance / 2


def share_below(y, v, limit, *, of_the_mean=False):
    """The distribution of a new setting, or of the mean: an average over quantiles of χ²."""

    def fit(tau2):
        w = 1 / (v + tau2)
        mean = w @ y / w.sum()
        return mean, np.sqrt((0 if of_the_mean else tau2) + 1 / w.sum()), w @ (y - mean) ** 2

    def below(tau2):
        mean, sd, _ = fit(tau2)
        return stats.norm.cdf(limit, mean, sd)

    def integrand(log_p):
        q = chi2.ppf(np.exp(log_p))
        tau2 = optimize.brentq(lambda t: fit(t)[2] - q, 0, np.ptp(y) ** 2 * len(y) / q, xtol=1e-14)
        return below(tau2) * np.exp(log_p)

    chi2 = stats.chi2(len(y) - 1)
    positive = min(chi2.cdf(fit(0)[2]), 1 - 1e-12)
    smooth, _ = integrate.quad(integrand, -25, np.log(positive), epsabs=1e-7, limit=200)
    return smooth + (1 - positive) * below(0)
