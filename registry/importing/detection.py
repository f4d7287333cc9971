"""Look for participants whom new data share with other studies, and keep the links true."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from shlex import quote

import numpy as np

from registry.domain.catalogue import Catalogue
from registry.domain.record import Record
from registry.domain.records import Link, Model, PredictionSet
from registry.domain.units import MASS, MOLAR
from registry.gate.lineage import Dependence
from registry.overlap import Cohort, pack, shared_participants
from registry.store import records, samples, series
from registry.store.audit import Change
from registry.store.database import Connection
from registry.store.records import Addition
from registry.store.samples import Columns

Counts = dict[tuple[str, str], int]


@dataclass(frozen=True)
class Detection:
    added: list[Link] = field(default_factory=list)
    recounted: list[Link] = field(default_factory=list)
    retracted: list[Link] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        found = [
            f"{Dependence(link.study, link.other, (link,))}, so they count as dependent. If they "
            f"are not, say why: `pkreg add link {quote(link.study)} {quote(link.other)} "
            "--kind independent --reason TEXT`."
            for link in self.added + self.recounted
        ]
        return found + [
            f"The corrected data of {link.study} and {link.other} no longer show shared "
            "participants, so the detected link is retracted."
            for link in self.retracted
        ]


@dataclass(frozen=True, order=True)
class _Observations:
    """What any number of a study's sets can have in common. Only one `substance` is compared."""

    study: str
    sha256: str
    substance: tuple[str, str]
    scale: float
    is_molar: bool


def packed(columns: Columns) -> bytes:
    participant, occasion = (samples.coded_texts(columns[name])[0] for name in samples.TEXTS)
    quantified = np.where(columns["blq"], np.nan, columns["observed"])
    return pack(participant, occasion, columns["time"], quantified)


def reindex(connection: Connection) -> None:
    """Index every stored set that has its samples, as after a restore. Stores no links."""
    for set_id, study in series.unindexed(connection).items():
        series.append(connection, [(set_id, study, packed(samples.load(connection, set_id)))])


def detect(change: Change, appended: Sequence[Record], catalogue: Catalogue) -> Detection:
    """Bring the detected links up to date with the records that this change has appended."""
    connection = change.connection
    before, now = _observations(change, appended, catalogue)
    changed = {each.study for each in before ^ now}
    # A molar mass can make comparable what was not.
    weighed = {each.analyte for each in appended if isinstance(each, Model) and each.molar_mass}
    changed |= {each.study for each in now if each.substance[0] in weighed and each.is_molar}
    if not changed:
        return Detection()
    counts = _shared(connection, now, changed)
    linked = {(e.study, e.other): e for e in catalogue.links if e.kind == "detected"}
    # Only a correction ends a link: rows that were purged or retracted earlier are in neither.
    corrected = {each.study for each in before - now}
    doubted = [pair for pair in linked if corrected & set(pair) and pair not in counts]
    suspects = {study for pair in doubted for study in pair}
    earlier = _shared(connection, {each for each in before if each.study in suspects}, corrected)
    detection = Detection(retracted=[linked[pair] for pair in doubted if pair in earlier])

    versions = records.last_versions(connection, Link.KIND)
    dismissals = series.links_retracted_by_users(connection)
    for (study, other), count in sorted(counts.items()):
        link = Link(study=study, other=other, kind="detected", shared=count)
        last = versions.get(link.key)
        if last and last.sha256:
            detection.recounted.extend([link] * (last.sha256 != link.content_hash))
        elif not (last and last.id in dismissals) or count > _last_count(connection, link):
            detection.added.append(link)
    records.retract(change, detection.retracted)
    records.append(
        change,
        (
            Addition(link, versions[link.key].number + 1 if link.key in versions else 1)
            for link in detection.added + detection.recounted
        ),
    )
    return detection


def _observations(
    change: Change, appended: Sequence[Record], catalogue: Catalogue
) -> tuple[set[_Observations], set[_Observations]]:
    """Those in force before the change and after it, of every analyte that it bears on."""
    studies = {each.study for each in appended if isinstance(each, PredictionSet)}
    names = series.models_of(change.connection, studies)
    names |= {each.name for each in appended if isinstance(each, Model) and each.molar_mass}
    analytes = {model.analyte for model in catalogue.models if model.name in names}
    models = {model.name: model for model in catalogue.models if model.analyte in analytes}
    masses = {m.analyte: m.molar_mass for _, m in sorted(models.items()) if m.molar_mass}
    before, now = set(), set()
    for each in series.indexed(change.connection, models, change.entry_id):
        model, unit = models[each.model], catalogue.units[each.unit]
        dimension, scale = unit.dimension, float(Fraction(unit.factor))
        if is_molar := dimension == MOLAR and model.analyte in masses:
            dimension, scale = MASS, scale * (model.molar_mass or masses[model.analyte])
        found = _Observations(each.study, each.sha256, (model.analyte, dimension), scale, is_molar)
        if each.since < change.entry_id:
            before.add(found)
        if each.until is None:
            now.add(found)
    return before, now


def _shared(
    connection: Connection, observations: Collection[_Observations], changed: Collection[str]
) -> Counts:
    """For each pair with a changed study, the most that any two of their sets share."""
    contents = series.contents(connection, [(each.study, each.sha256) for each in observations])
    cohorts = defaultdict(list)
    for each in sorted(observations):
        if content := contents[each.sha256]:
            cohort = Cohort(each.study, content, each.scale, is_new=each.study in changed)
            cohorts[each.substance].append(cohort)
    counts: Counts = {}
    for comparable in cohorts.values():
        for pair, count in shared_participants(comparable).items():
            counts[pair] = max(count, counts.get(pair, 0))
    return counts


def _last_count(connection: Connection, link: Link) -> int:
    shared: int = records.last_contents(connection, [link])[link.KIND, link.key].content()["shared"]
    return shared
