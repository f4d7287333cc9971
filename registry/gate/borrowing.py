"""A bare figure whose participants are known takes its variance from the rest of its pool."""

from dataclasses import replace
from statistics import fmean

from registry.domain.records import BORROWED
from registry.gate.dependence import smaller_dependents
from registry.gate.pool import Candidate, Pool


def with_loans(pool: Pool) -> Pool:
    """Earlier loans are taken back first, since a stratum lends from its own studies alone."""
    if not any(candidate.is_bare for candidate in pool.candidates):
        return pool
    loan = per_participant(pool)

    def settled(bare: Candidate) -> Candidate:
        variance = loan / bare.row.participants if loan and bare.row.participants else None
        row = replace(bare.row, variance=variance, variance_from=BORROWED if variance else None)
        return replace(bare, row=row, own_variance=variance)

    return replace(pool, candidates=tuple(settled(c) if c.is_bare else c for c in pool.candidates))


def per_participant(pool: Pool, more_borrowers: int = 0) -> float | None:
    """What smoothing would give one participant; None unless half the pool has a variance."""
    if not pool.options.smooths:
        return None
    entering = _entering(pool)
    stated = [candidate.row for candidate in entering if not candidate.is_bare]
    borrowers = sum(1 for candidate in entering if candidate.is_bare and candidate.row.participants)
    lent = [
        row.variance * (row.design_effect or 1) * row.participants
        for row in stated
        if row.variance and row.participants
    ]
    return fmean(lent) if lent and len(stated) >= borrowers + more_borrowers else None


def _entering(pool: Pool) -> list[Candidate]:
    """Those that the gate will admit, if the bare ones get a variance."""
    usable = [
        candidate
        for candidate in pool.candidates
        if (candidate.is_bare or candidate.row.variance) and candidate.name not in pool.development
    ]
    if pool.options.overlap != "keep-largest":
        return usable
    dropped = smaller_dependents(replace(pool, candidates=tuple(usable)))
    return [candidate for candidate in usable if candidate.name not in dropped]
