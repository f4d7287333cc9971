"""What the analyses of one study share: its paired data, their unit, and whether it is external."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import TYPE_CHECKING

from registry.analyses.context import Context
from registry.analyses.scope import Scope
from registry.domain.analysis import Analysis, Inputs
from registry.domain.catalogue import Catalogue
from registry.domain.errors import InvalidValue
from registry.domain.purged import Kept
from registry.domain.record import Record
from registry.domain.records import INDIVIDUAL, PredictionSet
from registry.domain.results import NOT_EXTERNAL

if TYPE_CHECKING:
    from registry.store.samples import Columns

CONCENTRATIONS = ("observed", "predicted", "lloq", "lower", "upper")
NOT_A_FORECAST = (
    "Individual predictions were fitted to these very samples, so they show how well the model "
    "can follow the data, not how well it predicts."
)
_CONVERTED = "The data were converted from"


@dataclass(frozen=True)
class PairedData:
    analysis: Analysis
    sets: Sequence[PredictionSet]
    """One for each model of the analysis."""
    unit: str
    """Of the result: the one asked for, else the model's, else the data's own."""
    not_external: str | None
    is_purged: bool

    @classmethod
    def of(cls, analysis: Analysis, scope: Scope) -> "PairedData":
        """Raises InvalidValue if there are none, or they do not convert to the unit asked for."""
        sets = [_set_of(model, analysis, scope.catalogue) for model in analysis.models]
        model, unit = scope.catalogue.models[analysis.model], sets[0].unit
        if asked := analysis.options.get("unit"):
            _factor(sets[0], asked, scope.catalogue)
            unit = asked
        elif model.unit and scope.converts(unit, model.unit, model):
            unit = model.unit
        reasons = scope.lineage.development(scope.fitted(analysis.models))
        is_purged = any(paired.id in scope.purged.set_ids for paired in sets)
        return cls(analysis, sets, unit, reasons.get(sets[0].study), is_purged)

    @property
    def study(self) -> str:
        return self.sets[0].study

    def inputs(
        self, scope: Scope, version: int, own: Iterable[Record], kept: Kept | None
    ) -> Inputs:
        """`own` are the records that only this kind reads; `kept` stands in for purged rows."""
        units = (unit for paired in self.sets for unit in paired.units)
        models = (scope.catalogue.models[name] for name in self.analysis.models)
        records = [*self.sets, *models, *scope.units([self.unit, *units]), *own]
        if self.not_external:
            fitted = scope.fitted(self.analysis.models)
            records += [*fitted, *scope.links_bearing_on([self.study], fitted)]
        inputs = Inputs.of(self.analysis, version, records, bool(self.not_external))
        # A purge alone moves nothing: the result stands until one of its records changes.
        unchanged = (old.result.fingerprint for old in scope.purged.kept(self.analysis, self.sets))
        if not kept or inputs.fingerprint in unchanged:
            return inputs
        facts = bool(self.not_external), kept.result.fingerprint
        return Inputs.of(self.analysis, version, records, facts)

    def samples(self, context: Context) -> list["Columns"]:
        """The rows of each set in the unit of the result, with their time also in `hours`."""
        catalogue, converted = context.scope.catalogue, []
        for paired in self.sets:
            rows, factor = context.samples(paired), _factor(paired, self.unit, catalogue)
            hours = paired.time_unit and catalogue.units.factor(paired.time_unit, "h")
            rows["hours"] = rows["time"] * (hours or nan)
            converted.append(rows | {name: rows[name] * factor for name in CONCENTRATIONS})
        return converted

    def notes(self, others: Iterable[str]) -> tuple[str, ...]:
        """What is true of the data today, then those of `others` that are about something else."""
        renewed = NOT_A_FORECAST, NOT_EXTERNAL, _CONVERTED
        return *self._own_notes(), *(note for note in others if not note.startswith(renewed))

    def _own_notes(self) -> Iterator[str]:
        if self.not_external:
            yield f"{NOT_EXTERNAL} {self.not_external}"
        if self.analysis.prediction == INDIVIDUAL:
            yield NOT_A_FORECAST
        if self.sets[0].unit != self.unit:
            yield f"{_CONVERTED} {self.sets[0].unit} to {self.unit}."


def analysis_of(kind: str, paired: PredictionSet) -> Analysis:
    """The analysis of one set with no options."""
    return Analysis(
        kind=kind,
        model=paired.model,
        study=paired.study,
        prediction=paired.prediction,
        endpoint=paired.endpoint,
    )


def _set_of(model: str, analysis: Analysis, catalogue: Catalogue) -> PredictionSet:
    sets = catalogue.paired.get((model, analysis.prediction, analysis.endpoint), {})
    if found := sets.get(analysis.study or ""):
        return found
    others = [
        f"--prediction {paired.prediction} --endpoint {paired.endpoint}"
        for paired in catalogue.sets
        if (paired.model, paired.study) == (model, analysis.study)
    ]
    remedy = f"Try {' or '.join(others)}." if others else "Bring them in with `pkreg import`."
    raise InvalidValue(
        f"{analysis.study} has no paired {analysis.prediction} predictions of "
        f"{analysis.endpoint} from {model}. {remedy}"
    )


def _factor(paired: PredictionSet, unit: str, catalogue: Catalogue) -> float:
    if factor := catalogue.factor(paired, unit):
        return factor
    raise InvalidValue(
        f"The data of {paired.model} in {paired.study} are in {paired.unit}, which does not "
        f"convert exactly to {unit}. From molar to mass units, the model needs its molar mass."
    )
