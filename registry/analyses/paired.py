"""Evaluate or calibrate one study. A task carries all it needs, so any process can run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from registry.analyses.scope import Scope
from registry.domain.analysis import Analysis
from registry.domain.errors import InvalidValue
from registry.domain.metrics import Metric
from registry.domain.records import INDIVIDUAL, PredictionSet
from registry.domain.results import Evaluation, Result, StudyCalibration
from registry.stats import study as stats
from registry.store.samples import Columns, coded_texts

LoadSamples = Callable[[int], Columns]

_CONCENTRATIONS = ("observed", "predicted", "lloq", "lower", "upper")
NOT_A_FORECAST = (
    "Individual predictions were fitted to these very samples, so they show how well the model "
    "can follow the data, not how well it predicts."
)


@dataclass(frozen=True)
class Task:
    analysis: Analysis
    unit: str
    sets: Sequence[PredictionSet]
    samples: Sequence[Columns]
    """Of each set, in `unit`; `hours` has been added."""
    metrics: Sequence[Metric]
    population: str | None
    not_external: str | None

    @classmethod
    def of(cls, analysis: Analysis, scope: Scope, load: LoadSamples) -> "Task":
        sets, unit = scope.sets(analysis), scope.unit(analysis)
        samples = [_in_unit(load(each.id), each, unit, scope) for each in sets]
        population = scope.catalogue.studies[sets[0].study].features.get("population")
        return cls(
            analysis,
            unit,
            sets,
            samples,
            scope.metrics(analysis),
            population,
            scope.not_external(analysis),
        )

    def run(self) -> Result:
        if self.analysis.kind == "calibration":
            return self._calibration()
        return self._difference() if self.analysis.rivals else self._evaluation()

    def paired(self, place: int = 0, rows: Any = slice(None)) -> stats.Samples:
        samples = {name: values[rows] for name, values in self.samples[place].items()}
        return stats.Samples.of(
            **{name: samples[name] for name in (*_CONCENTRATIONS, "blq", "npde", "hours")},
            participants=coded_texts(samples["participant"])[0],
            occasions=coded_texts(samples["occasion"])[0],
            interval_level=self.sets[place].interval_level,
            unit=self.unit,
        )

    def _evaluation(self) -> Evaluation:
        estimates, notes = stats.evaluate(self.paired(), self.metrics)
        if not self.sets[0].time_unit and not np.isnan(self.samples[0]["time"]).all():
            notes += ("Divergence is not computed, because the times have no unit.",)
        return Evaluation(
            **self._subject(),
            unit=self.unit,
            participants=self.sets[0].participants,
            samples=self.sets[0].samples,
            metrics=estimates,
            notes=(*self._notes(), *notes),
        )

    def _difference(self) -> Evaluation:
        from registry.analyses.alignment import common_samples  # it alone here needs pandas

        first, second, *_ = common_samples(self.samples)
        estimates, most = [], max(each.samples for each in self.sets)
        notes = [f"{len(first):,} of {most:,} samples have a prediction from every model."]
        if len(first):
            ours = self.samples[0]
            # Files round the same observation differently; both models must face one value.
            theirs = {name: values[second] for name, values in self.samples[1].items()}
            theirs |= {name: ours[name][first] for name in ("observed", "blq", "lloq")}
            rival = replace(self, samples=[ours, theirs]).paired(1)
            estimates.append(stats.difference(self.paired(0, first), rival, self.metrics[0]))
        return Evaluation(
            **self._subject(),
            versus=self.analysis.rivals[0],
            unit=self.unit,
            participants=len(set(self.samples[0]["participant"][first])),
            samples=len(first),
            metrics=tuple(estimates),
            notes=tuple(notes) if len(first) < most else (),
        )

    def _calibration(self) -> StudyCalibration:
        samples, options = self.samples[0], self.analysis.options
        line = stats.calibrate(
            **{name: samples[name] for name in ("predicted", "observed", "blq", "lloq")},
            participants=coded_texts(samples["participant"])[0],
            scale=options.get("scale", "linear"),
            ranges=options.get("ranges"),
            at=options.get("at", ()),
            unit=self.unit,
        )
        analysis, population = self.analysis, self.population or "not stated"
        subject = (
            f"These are the {analysis.prediction} predictions of {analysis.model} in "
            f"{analysis.study} (population: {population})."
        )
        worded = replace(
            line, reading=(subject, *line.reading), notes=(*self._notes(), *line.notes)
        )
        return StudyCalibration(**vars(worded), **self._subject())

    def _subject(self) -> dict[str, Any]:
        names = ("model", "study", "prediction", "endpoint", "options")
        return {name: getattr(self.analysis, name) for name in names}

    def _notes(self) -> list[str]:
        notes = [NOT_A_FORECAST] if self.analysis.prediction == INDIVIDUAL else []
        if self.not_external:
            notes.append(f"This is not external validation: {self.not_external}")
        if (own := self.sets[0].unit) != self.unit:
            notes.append(f"The data were converted from {own} to {self.unit}.")
        return notes


def _in_unit(samples: Columns, paired: PredictionSet, unit: str, scope: Scope) -> Columns:
    units, molar_mass = scope.catalogue.units, scope.catalogue.models[paired.model].molar_mass
    if (factor := units.factor(paired.unit, unit, molar_mass)) is None:
        raise InvalidValue(
            f"The data of {paired.model} in {paired.study} are in {paired.unit}, which does not "
            f"convert exactly to {unit}. From molar to mass units, the model needs its molar mass."
        )
    hours = paired.time_unit and units.factor(paired.time_unit, "h")
    converted = {name: samples[name] * factor for name in _CONCENTRATIONS}
    return samples | converted | {"hours": samples["time"] * (hours or np.nan)}
