"""Find the participants whom two studies share, from their observations alone.

`fingerprints` proposes pairs of participants without comparing every two, `agreement` says how
improbable each pair's likeness is, and `search` weighs that against the pairs that were on offer.
"""

from registry.overlap.cohorts import Cohort, pack
from registry.overlap.search import shared_participants

__all__ = ["Cohort", "pack", "shared_participants"]
