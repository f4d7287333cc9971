"""Questions about particular models. Each is a `sync` of just the analyses that it needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from registry.analyses import requests
from registry.analyses.runner import Refresh
from registry.domain.analysis import Analysis, Kind
from registry.domain.records import earlier_samples
from registry.domain.results import Evaluation, Ruling, StudyCalibration, Synthesis
from registry.store import records, results
from registry.store.audit import Change


class Questions:
    def __init__(
        self, change: Change, models: Sequence[str], prediction: str, endpoint: str
    ) -> None:
        self._change, self._models = change, models
        self._subject = prediction, endpoint
        self._refresh = Refresh(change, records.model_names(change.connection, models))
        self._catalogue = self._refresh.scope.catalogue

    def evaluate(self, study: str, unit: str | None) -> Evaluation:
        result: Evaluation = self._of_study("evaluation", study, {"unit": unit})
        return result

    def forecasts(self, study: str, unit: str | None) -> list[Evaluation]:
        first = requests.of_study(
            self._catalogue, "evaluation", self._models[0], study, *self._subject, {"unit": unit}
        )
        by_earlier_samples = {
            earlier: replace(first, prediction=prediction)
            for (model, prediction, endpoint), sets in self._catalogue.paired.items()
            if (model, endpoint) == (first.model, first.endpoint) and first.study in sets
            if (earlier := earlier_samples(prediction)) is not None
        }
        asked = [by_earlier_samples[count] for count in sorted(by_earlier_samples)]
        return self._stored("evaluate", *asked or [first])

    def calibrate(
        self,
        study: str,
        unit: str | None,
        scale: str,
        ranges: Iterable[float] | None,
        at: Iterable[float] | float | None,
    ) -> StudyCalibration:
        options = requests.calibration_options(scale, ranges, at) | {"unit": unit}
        result: StudyCalibration = self._of_study("calibration", study, options)
        return result

    def check(self, metric: str, options: Mapping[str, Any]) -> Ruling:
        from registry.analyses.synthesis import pool_of, ruling

        selection = self._refresh.scope.selection(self._pool(self._models, metric, options))
        needed = list(selection.evaluations.values())
        ids = self._refresh.require(needed)
        loaded = results.load(self._change.connection, "evaluation", ids)
        return ruling(
            pool_of(selection, {e.key: loaded[i] for e, i in zip(needed, ids, strict=True)})
        )

    def synthesize(self, metric: str, options: Mapping[str, Any]) -> Synthesis:
        result: Synthesis = self._stored("synthesize", self._pool(self._models, metric, options))[0]
        return result

    def compare(self, metric: str, options: Mapping[str, Any]) -> list[Synthesis]:
        places = range(len(self._models))
        orders = (
            [*pair, *(p for p in places if p not in pair)] for pair in combinations(places, 2)
        )
        pools = (self._pool([self._models[p] for p in order], metric, options) for order in orders)
        return self._stored("compare", *pools)

    def _pool(self, models: Sequence[str], metric: str, options: Mapping[str, Any]) -> Analysis:
        return requests.of_pool(self._catalogue, models, metric, *self._subject, options)

    def _of_study(self, kind: Kind, study: str, options: Mapping[str, Any]) -> Any:
        asked = requests.of_study(
            self._catalogue, kind, self._models[0], study, *self._subject, options
        )
        return self._stored("evaluate" if kind == "evaluation" else "calibrate", asked)[0]

    def _stored(self, action: str, *analyses: Analysis) -> list[Any]:
        return _stored(self._change, self._refresh, action, analyses)


def run_plan(change: Change, name: str) -> Synthesis:
    plan = records.plans(change.connection)[name]
    refresh = Refresh(change, [plan.model])
    result: Synthesis = _stored(change, refresh, "synthesize", [requests.of_plan(plan)])[0]
    return result


def _stored(
    change: Change, refresh: Refresh, action: str, analyses: Sequence[Analysis]
) -> list[Any]:
    ids = refresh.require(analyses)
    if not change.is_empty:
        change.seal(action, "; ".join(each.label for each in analyses))
    # Read back after sealing, so that the provenance has its time and author.
    found = [results.find(change.connection, each) for each in ids]
    change.connection.commit()
    return found
