"""Samples below quantification, completed from the study's censored log line.

Leaving them out would keep only the high observations near the limit. Instead each becomes a
fixed set of points of fractional weight, which stand for the line's distribution below its limit.
Any metric can then be computed as if all had been measured, and nothing is drawn at random.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from registry.stats.scales import Floats
from registry.stats.study.groups import Groups, Ints, Mask
from registry.stats.study.samples import LogLine, Samples


def _quadrature(points: int) -> tuple[Floats, Floats]:
    """Probabilities and their weights: Gauss-Legendre in the cube root of the probability.

    That reaches far enough into the lower tail for the mean of 1/O². The weights are binary
    fractions that add up to exactly one, so that rounding never decides a tie at a median.
    """
    nodes, weights = np.polynomial.legendre.leggauss(points)
    roots = (nodes + 1) / 2
    cumulative = np.round(np.cumsum(1.5 * roots**2 * weights) * 2**28) / 2**28
    return roots**3, np.diff(cumulative, prepend=0)


PROBABILITIES, WEIGHTS = _quadrature(16)


@dataclass(frozen=True)
class Fractional(Groups):
    """Participants whose rows have weights, which depend on a line fitted to all of them."""

    weights: Floats
    tilts: Floats
    """How each row's weight changes with the line's intercept, slope and log SD."""
    shifts: Floats
    """What each participant does to those three."""

    def __getitem__(self, rows: Mask | Ints | slice) -> "Fractional":
        return replace(
            self, codes=self.codes[rows], weights=self.weights[rows], tilts=self.tilts[rows]
        )

    @cached_property
    def sizes(self) -> Floats:
        return super().sums(self.weights)

    def sums(self, values: Floats) -> Floats:
        """Each includes what the participant does to the total by way of the line."""
        return super().sums(self.weights * values) + self.shifts @ (values @ self.tilts)

    def counted(self, times: Floats) -> Floats:
        return super().counted(times) * self.weights


def by_sample(samples: Samples) -> Samples:
    """With each unquantified sample replaced by its points."""
    if samples.log_line is None or not samples.blq.any():
        return samples
    each_alone = Groups(np.arange(len(samples)), len(samples))
    completed, owners = _versions(samples, samples.log_line, each_alone)
    return replace(completed, participants=owners)


def by_participant(samples: Samples) -> tuple[Samples, Groups]:
    """With versions of participants in their place, and the participant behind each version.

    One person's errors go together, so a version has all its unquantified samples at the same
    probability. A participant with none has one version.
    """
    people = samples.participants
    if samples.log_line is None or not samples.blq.any():
        return samples, Groups(np.arange(people.count), people.count)
    return _versions(samples, samples.log_line, people)


def expected(samples: Samples) -> Floats:
    """The observations, with the mean below its limit for one that is unquantified."""
    return _filled(samples, WEIGHTS)


def lowest(samples: Samples) -> Floats:
    """The observations, with the lowest of its points for one that is unquantified."""
    return _filled(samples, np.eye(len(WEIGHTS))[0])


def _filled(samples: Samples, weights: Floats) -> Floats:
    observed, below = samples.observed.copy(), samples.completable
    if samples.log_line and below.any():
        observed[below] = weights @ _points(samples[below], samples.log_line)[0]
    return observed


def _points(below: Samples, line: LogLine) -> tuple[Floats, Floats]:
    """A row per probability and a column per sample: the concentration, and its tilts."""
    x = np.log(below.predicted)
    centre = line.intercept + line.slope * x
    log_mass = log_ndtr((np.log(below.lloq) - centre) / line.sd)
    z = ndtri_exp(np.log(PROBABILITIES)[:, None] + log_mass)
    # A weight follows its point's log density, less the mean of that over the sample's points.
    scores = np.stack([z / line.sd, x * z / line.sd, z**2], axis=-1)
    tilts = WEIGHTS[:, None, None] * (scores - np.tensordot(WEIGHTS, scores, 1))
    return np.exp(centre + line.sd * z), tilts


def _versions(samples: Samples, line: LogLine, units: Groups) -> tuple[Samples, Fractional]:
    """Copy each unit that has an unquantified sample, once for each probability."""
    is_copied = units[samples.blq].sizes[units.codes] > 0
    kept, copied = np.flatnonzero(~is_copied), np.flatnonzero(is_copied)
    rows = np.concatenate([kept, np.tile(copied, len(WEIGHTS))])
    copy = np.repeat(np.arange(len(WEIGHTS) + 1), [len(kept), *[len(copied)] * len(WEIGHTS)])
    _, first, codes = np.unique(
        copy * units.count + units.codes[rows], return_index=True, return_inverse=True
    )
    versions, copies = Groups(codes, len(first)), samples.take(rows)

    points, tilts = _points(samples[samples.blq], line)
    observed, below = copies.observed.copy(), versions[copies.blq]
    observed[copies.blq] = points.ravel()
    owners = Fractional(
        codes=copies.participants.codes[first],
        count=samples.participants.count,
        weights=np.append(1, WEIGHTS)[copy[first]],
        tilts=below.sums(tilts.reshape(-1, 3)) / np.maximum(below.sizes, 1)[:, None],
        shifts=line.shifts,
    )
    return replace(copies, observed=observed, participants=versions), owners
