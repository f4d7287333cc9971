"""Which function words each type of result."""

from collections.abc import Callable
from typing import Any

from registry.domain.custody import Export, Purge, Restoration, Verification
from registry.domain.outcomes import Registration, Sync
from registry.domain.results import Evaluation, Ruling, StoredRecord, StudyCalibration, Synthesis
from registry.text import custody, outcomes, provenance, studies, syntheses

_WORDING: dict[type, Callable[[Any], str]] = {
    Evaluation: studies.evaluation,
    StudyCalibration: studies.calibration,
    Synthesis: syntheses.synthesis,
    Ruling: syntheses.ruling,
    StoredRecord: provenance.of_record,
    Registration: outcomes.registration,
    Sync: outcomes.sync,
    Verification: custody.verification,
    Purge: custody.purge,
    Export: custody.export,
    Restoration: custody.restoration,
}


def describe(result: object) -> str:
    return _WORDING[type(result)](result)
