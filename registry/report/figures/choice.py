"""The figures that a stored result has, by the names that `--figure` and the website use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from registry.domain.errors import InvalidValue
from registry.domain.results import StudyCalibration, Synthesis
from registry.queries.snapshot import Snapshot
from registry.report.figures import calibrations, forests


def names_for(result: Synthesis | StudyCalibration) -> list[str]:
    """The usual one comes first."""
    if isinstance(result, Synthesis):
        refits = ["leave-one-out"] * bool(result.leave_one_out)
        return ["forest", *refits, *["history"] * (result.stratum is None)]
    return ["calibration", "residuals", "lines", "panels"]


def drawn(snapshot: Snapshot, result: object, name: str | None = None) -> Figure:
    if not isinstance(result, Synthesis | StudyCalibration):
        raise InvalidValue("Only a synthesis or a calibration has figures. Give the id of one.")
    names = names_for(result)
    if name and name not in names:
        raise InvalidValue(f"This result has no figure '{name}'. It has {', '.join(names)}.")
    return _FIGURES[name or names[0]](replace(snapshot, model=result.model), result)


def _peers(snapshot: Snapshot, of: StudyCalibration) -> list[StudyCalibration]:
    """This calibration, then the plainest one like it from each other study."""
    alike = ("model", "prediction", "endpoint", "scale")
    by_study = {of.study: of}
    for each in sorted(snapshot.calibrations, key=lambda each: (each.study, len(each.options))):
        if all(getattr(each, name) == getattr(of, name) for name in alike):
            by_study.setdefault(each.study, each)
    return list(by_study.values())


def _one_study(draw: Callable[..., Figure], snapshot: Snapshot, of: StudyCalibration) -> Figure:
    return draw(of, *snapshot.points([of]), snapshot.not_external(of.model))


def _lines(snapshot: Snapshot, of: StudyCalibration) -> Figure:
    results, catalogue = _peers(snapshot, of), snapshot.catalogue
    molar_mass = catalogue.models[of.model].molar_mass
    factors = [catalogue.units.factor(r.unit or "", of.unit or "", molar_mass) for r in results]
    return calibrations.lines(results, factors, snapshot.not_external(of.model))


def _panels(snapshot: Snapshot, of: StudyCalibration) -> Figure:
    results = sorted(_peers(snapshot, of), key=lambda each: each.study)
    return calibrations.panels(results, snapshot.points(results), snapshot.not_external(of.model))


_FIGURES: dict[str, Callable[[Snapshot, Any], Figure]] = {
    "forest": lambda _, of: forests.forest(of),
    "leave-one-out": lambda _, of: forests.leave_one_out(of),
    "history": lambda snapshot, of: forests.history(snapshot.timeline(of)),
    "calibration": partial(_one_study, calibrations.agreement),
    "residuals": partial(_one_study, calibrations.residuals),
    "lines": _lines,
    "panels": _panels,
}
