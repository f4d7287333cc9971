"""The ways of pooling studies that share participants, when the user asks for one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from registry.domain.results import LeftOut
from registry.domain.words import listed
from registry.gate.lineage import Dependence
from registry.gate.pool import Pool

_LEAST_EIGENVALUE = 1e-6
_MOST_PAIRS_TOLD = 6


def in_words(pool: Pool, dependences: Sequence[Dependence]) -> Iterator[str]:
    """A clause for each dependent pair, or one for a whole group that has many."""
    by_group = defaultdict(list)
    for dependence in dependences:
        by_group[pool.groups[dependence.study]].append(dependence)
    for pairs in by_group.values():
        if len(pairs) <= _MOST_PAIRS_TOLD:
            yield from map(str, pairs)
        else:
            names = sorted({name for pair in pairs for name in (pair.study, pair.other)})
            yield f"{listed(names)} are linked, directly or through one another"


def smaller_dependents(pool: Pool) -> dict[str, str]:
    """Each study that depends on a larger one that stays, with that one. Results play no part."""
    rows = (candidate.row for candidate in pool.candidates)
    kept, dropped = set[str](), {}
    for row in sorted(rows, key=lambda r: (-(r.participants or 0), -(r.samples or 0), r.study)):
        if larger := min(kept & pool.lineage.dependents(row.study).keys(), default=None):
            dropped[row.study] = larger
        else:
            kept.add(row.study)
    return dropped


def keep_largest(pool: Pool) -> Pool:
    """Under that option, the pool without its smaller dependents."""
    if pool.options.overlap != "keep-largest" or not pool.dependences or unhandled(pool):
        return pool
    dropped, left_out = smaller_dependents(pool), {}
    for candidate in pool.candidates:
        if larger := dropped.get(study := candidate.name):
            is_tie = pool.sizes[larger] == pool.sizes[study]
            how = "the first by samples and then by name" if is_tie else "the larger"
            reason = f"{pool.lineage.dependents(study)[larger]}; {larger} is kept, as {how}."
            left_out[candidate] = LeftOut(
                study=study, rule="independent", reason=reason, estimate=candidate.row.estimate
            )
    return pool.without(left_out)


def unhandled(pool: Pool) -> list[Dependence]:
    """The dependences that the pool's `overlap` option cannot deal with."""
    if pool.options.overlap == "robust":
        return []
    if pool.options.overlap == "refuse" or not pool.dependences:
        return pool.dependences
    if pool.options.overlap == "keep-largest":
        sizes = pool.sizes
        return [pair for pair in pool.dependences if not (sizes[pair.study] and sizes[pair.other])]
    return beyond_covariance(pool)


def beyond_covariance(pool: Pool) -> list[Dependence]:
    """Those whose correlation is unknown; or all, if together they leave no room to tell apart."""
    if unknown := [pair for pair in pool.dependences if correlation(pool, pair) is None]:
        return unknown
    is_usable = np.linalg.eigvalsh(correlations(pool)).min() > _LEAST_EIGENVALUE
    return [] if is_usable else pool.dependences


def correlation(pool: Pool, dependence: Dependence) -> float | None:
    """Of the two studies' sampling errors: shared / √(n₁ n₂)."""
    first, second = pool.sizes[dependence.study], pool.sizes[dependence.other]
    shared = dependence.shared(pool.sizes)
    if shared and first and second and shared <= min(first, second):
        return shared / sqrt(first * second)
    return None


def correlations(pool: Pool) -> NDArray[np.float64]:
    place = {candidate.name: index for index, candidate in enumerate(pool.candidates)}
    matrix = np.eye(len(pool.candidates))
    for dependence in pool.dependences:
        i, j = place[dependence.study], place[dependence.other]
        matrix[i, j] = matrix[j, i] = correlation(pool, dependence)
    return matrix
