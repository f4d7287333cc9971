"""The figures that a stored result has, by the names that `--figure` and the website use."""

from dataclasses import replace
from operator import attrgetter

from matplotlib.figure import Figure

from registry.domain.errors import InvalidValue
from registry.domain.results import StudyCalibration, Synthesis
from registry.queries.snapshot import Snapshot
from registry.report.figures import calibrations, forests


def names_for(result: Synthesis | StudyCalibration) -> list[str]:
    """The usual one comes first."""
    if isinstance(result, StudyCalibration):
        return ["calibration", "residuals", "lines", "panels"]
    has = {"forest": True, "leave-one-out": result.leave_one_out, "history": result.stratum is None}
    return [name for name in has if has[name]]


def drawn(snapshot: Snapshot, result: object, name: str | None = None) -> Figure:
    if not isinstance(result, Synthesis | StudyCalibration):
        raise InvalidValue("Only a synthesis or a calibration has figures. Give the id of one.")
    names, snapshot = names_for(result), replace(snapshot, model=result.model)
    if name and name not in names:
        raise InvalidValue(f"This result has no figure '{name}'. It has {', '.join(names)}.")
    if isinstance(result, StudyCalibration):
        return _of_calibration(snapshot, result, name)
    if name == "history":
        return forests.history(snapshot.timeline(result))
    return forests.leave_one_out(result) if name == "leave-one-out" else forests.forest(result)


def _of_calibration(snapshot: Snapshot, of: StudyCalibration, name: str | None) -> Figure:
    development = snapshot.not_external(of.model)
    if name == "lines":
        results, units = _peers(snapshot, of), snapshot.catalogue.units
        molar_mass = snapshot.catalogue.models[of.model].molar_mass
        factors = [units.factor(peer.unit or "", of.unit or "", molar_mass) for peer in results]
        return calibrations.lines(results, factors, development)
    if name == "panels":
        results = sorted(_peers(snapshot, of), key=lambda peer: peer.study)
        return calibrations.panels(results, snapshot.points(results), development)
    draw = calibrations.residuals if name == "residuals" else calibrations.agreement
    return draw(of, snapshot.points([of])[0], development)


def _peers(snapshot: Snapshot, of: StudyCalibration) -> list[StudyCalibration]:
    """This calibration, then the plainest one like it from each other study."""
    subject, by_study = attrgetter("model", "prediction", "endpoint", "scale"), {of.study: of}
    for peer in sorted(snapshot.calibrations, key=lambda peer: (peer.study, len(peer.options))):
        if subject(peer) == subject(of):
            by_study.setdefault(peer.study, peer)
    return list(by_study.values())
