"""Find the participants whom two studies share, from their observations alone.

`fingerprints` proposes pairs of participants without comparing every two. `search` says how
improbable each pair's likeness is, and weighs that against the pairs that were on offer.
"""

from registry.overlap.search import shared_participants
from registry.overlap.series import Cohort, pack

__all__ = ["Cohort", "pack", "shared_participants"]
