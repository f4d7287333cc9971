"""Which function words each type of result."""

from collections.abc import Callable
from typing import Any

from registry.domain.outcomes import Export, Purge, Registration, Restoration, Sync, Verification
from registry.domain.results import Evaluation, Ruling, StoredRecord, StudyCalibration, Synthesis
from registry.text import outcomes, provenance, studies, syntheses

_WORDING: dict[type, Callable[[Any], str]] = {
    Evaluation: studies.evaluation,
    StudyCalibration: studies.calibration,
    Synthesis: syntheses.synthesis,
    Ruling: syntheses.ruling,
    StoredRecord: provenance.of_record,
    Registration: outcomes.registration,
    Sync: outcomes.sync,
    Verification: outcomes.verification,
    Purge: outcomes.purge,
    Export: outcomes.export,
    Restoration: outcomes.restoration,
}


def describe(result: object) -> str:
    return _WORDING[type(result)](result)
