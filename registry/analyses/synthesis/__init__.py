"""Gate and pool. One synthesis is a batch of one."""

from registry.analyses.synthesis.candidates import Intake, pool_of
from registry.analyses.synthesis.syntheses import ruling, syntheses

__all__ = ["Intake", "pool_of", "ruling", "syntheses"]
