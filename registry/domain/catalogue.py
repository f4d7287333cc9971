"""The current records, as imports and analyses look them up."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar

from registry.domain.errors import InvalidValue
from registry.domain.metrics import Denominator, Metric
from registry.domain.names import fold, suggestion
from registry.domain.record import Record
from registry.domain.records import Estimate, Link, Model, Plan, PredictionSet, Study
from registry.domain.units import Unit, Units

Evidence = Estimate | PredictionSet
Subject = tuple[str, str, str]
"""A model, a prediction type and an endpoint."""
Named = TypeVar("Named", Model, Study, Metric, Plan)

# Papers use each of these for several definitions, so none can be an alias.
_ABBREVIATIONS = {
    "bias": "mean-error mean-error-obs-minus-pred mean-relative-error median-relative-error",
    "me": "mean-error mean-error-obs-minus-pred",
    "mpe": "mean-error mean-error-obs-minus-pred mean-relative-error "
    "mean-relative-error-obs-minus-pred median-relative-error",
    "rbias": "mean-relative-error mean-relative-error-obs-minus-pred mean-symmetric-error",
    "mape": "mean-absolute-error mean-absolute-relative-error median-absolute-relative-error",
    "mae": "mean-absolute-error mean-absolute-relative-error median-absolute-relative-error",
    "mdpe": "median-relative-error varvel-mdpe",
    "mdape": "median-absolute-relative-error varvel-mdape",
    "rrmse": "relative-rmse normalised-rmse",
    "nrmse": "relative-rmse normalised-rmse",
}
_SHARE_WITHIN = re.compile(r"(?:i?f|p)[ _]?([1-9]\d?)")


class Index(Generic[Named]):
    """Records by name. An unknown name is an error that offers the nearest one."""

    def __init__(self, kind: str, records: Iterable[Named]) -> None:
        self._kind = kind
        self._records: dict[str, Named] = {record.key: record for record in records}

    def __iter__(self) -> Iterator[Named]:
        return iter(self._records.values())

    def get(self, name: str) -> Named | None:
        return self._records.get(fold(name))

    def __getitem__(self, name: str) -> Named:
        if record := self._records.get(fold(name)):
            return record
        raise InvalidValue(self._unknown(name), self._kind)

    def _unknown(self, name: str) -> str:
        nearest = suggestion(name, (record.name for record in self))
        advice = f"If it is new, register it first: `pkreg add {self._kind}`."
        return f"There is no {self._kind} '{name}'.{nearest} {advice}"


class MetricIndex(Index[Metric]):
    def _unknown(self, name: str) -> str:
        short = fold(name).strip("%() ")
        if share := _SHARE_WITHIN.fullmatch(short):
            lines = [self._within(int(share[1]), base) for base in ("observed", "predicted")]
        elif meanings := _ABBREVIATIONS.get(short):
            lines = [f"    {meaning}: {self[meaning].formula}" for meaning in meanings.split()]
        else:
            return super()._unknown(name)
        advice = "Name the one that is meant (P is predicted, O observed):"
        return "\n".join([f"'{name}' is used for several metrics. {advice}", *lines])

    def _within(self, percent: int, base: Denominator) -> str:
        name = f"within-{percent}" + ("" if base == "observed" else f"-of-{base}")
        wanted = Metric(name=name, denominator=base, aggregate="within", threshold=percent)
        if held := next((metric for metric in self if metric.family == wanted.family), None):
            return f"    {held.name}: {held.formula}"
        options = f"--aggregate within --threshold {percent} --denominator {base}"
        return f"    {name}: {wanted.formula}, after `pkreg add metric {name} {options}`"


class Catalogue:
    def __init__(self, records: Iterable[Record]) -> None:
        self.records = list(records)
        kinds = defaultdict[type, list[Any]](list)
        for record in self.records:
            kinds[type(record)].append(record)
        self.units = Units(kinds[Unit])
        self.metrics = MetricIndex("metric", kinds[Metric])
        self.models = Index[Model]("model", kinds[Model])
        self.studies = Index[Study]("study", kinds[Study])
        self.plans = Index[Plan]("plan", kinds[Plan])
        self.links: list[Link] = kinds[Link]
        self.evidence: dict[Subject, list[Evidence]] = {}
        for offer in (*kinds[Estimate], *kinds[PredictionSet]):
            self.evidence.setdefault((offer.model, offer.prediction, offer.endpoint), []).append(
                offer
            )
        self.sets: list[PredictionSet] = kinds[PredictionSet]
        self.paired: dict[Subject, dict[str, PredictionSet]] = {}
        for paired in self.sets:
            subject = paired.model, paired.prediction, paired.endpoint
            self.paired.setdefault(subject, {})[paired.study] = paired

    @cached_property
    def models_by_content(self) -> dict[tuple[str, str], Model]:
        """By analyte and hash; where two collide, the one that came first."""
        return {(model.analyte, model.sha256): model for model in reversed(list(self.models))}

    @cached_property
    def families(self) -> dict[tuple[object, ...], list[Metric]]:
        """The metrics that convert into one another, in the order of their registration."""
        families = defaultdict(list)
        for metric in self.metrics:
            families[metric.family].append(metric)
        return families

    def factor(self, paired: PredictionSet, unit: str) -> float | None:
        """What turns a set's values into this unit; None if nothing does exactly."""
        return self.units.factor(paired.unit, unit, self.models[paired.model].molar_mass)

    def to_percent(self, figure: Estimate) -> float:
        """100 for a share that is given as a fraction; 1 for anything else."""
        is_share = self.metrics[figure.metric].scale == "logit"
        return (is_share and figure.unit and self.units.factor(figure.unit, "%")) or 1.0

    def ancestry(self, model: str) -> list[Model]:
        """The model, then the one it updates, and so on."""
        line = [self.models[model]]
        while line[-1].parent and (parent := self.models[line[-1].parent]) not in line:
            line.append(parent)
        return line
