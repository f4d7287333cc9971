"""Which records an analysis rests on. Nothing here computes, so a stale result shows at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from operator import attrgetter

from registry.domain.analysis import Analysis, Inputs
from registry.domain.catalogue import Catalogue, Evidence
from registry.domain.errors import InvalidValue
from registry.domain.metrics import Metric
from registry.domain.options import SynthesisOptions
from registry.domain.purged import NOTHING_PURGED, Frozen, Purged
from registry.domain.record import Record
from registry.domain.records import Estimate, Link, Model, Plan, PredictionSet, group_of
from registry.domain.results import LeftOut
from registry.domain.units import DEFAULT_CONCENTRATION
from registry.gate.lineage import Lineage


class Scope:
    """A catalogue, with what is worked out from it once for many analyses."""

    def __init__(
        self,
        catalogue: Catalogue,
        first_registered: Callable[[str], dict[str, int]],
        purged: Purged = NOTHING_PURGED,
    ) -> None:
        self.catalogue, self.purged = catalogue, purged
        self.lineage = Lineage(catalogue.links)
        self.first_registered = cache(first_registered)
        self._selections: dict[str, Selection] = {}

    def inputs(self, analysis: Analysis) -> Inputs:
        """Raises InvalidValue if what the analysis asks about is not registered, or is purged."""
        if analysis.kind == "synthesis":
            return self.selection(analysis).inputs
        catalogue, sets = self.catalogue, self.sets(analysis)
        if not self.has_rows(analysis):
            return self.purged.inputs(analysis, sets)
        records: list[Record] = [*sets, *(catalogue.models[name] for name in analysis.models)]
        records += self.units_of([self.unit(analysis)], sets)
        records += [catalogue.units[each.time_unit] for each in sets if each.time_unit]
        is_line = analysis.kind == "calibration"
        records += [catalogue.studies[sets[0].study]] if is_line else self.metrics(analysis)
        if is_internal := bool(self.not_external(analysis)):
            fitted = catalogue.ancestry(analysis.model)
            records += [*fitted, *self.links_bearing_on([sets[0].study], fitted)]
        return Inputs.of(analysis, records, is_internal)

    def not_external(self, analysis: Analysis) -> str | None:
        """Why the one study of an analysis is no validation of its model."""
        reasons = self.lineage.development(self.catalogue.ancestry(analysis.model))
        return reasons.get(analysis.study or "")

    def links_bearing_on(self, studies: Iterable[str], fitted: Iterable[Model]) -> list[Link]:
        """Those among these studies and the data on which these models were developed."""
        cohorts = (cohort for model in fitted for cohort in model.developed_on)
        parts = (part for cohort in cohorts for part in self.lineage.parts(cohort))
        return self.lineage.links_bearing_on({*studies, *parts})

    def selection(self, analysis: Analysis) -> "Selection":
        if analysis.key not in self._selections:
            self._selections[analysis.key] = Selection(analysis, self)
        return self._selections[analysis.key]

    def sets(self, analysis: Analysis) -> list[PredictionSet]:
        """The paired data of one study, for each model of the analysis."""
        return [self._set(replace(analysis, model=model)) for model in analysis.models]

    def has_rows(self, analysis: Analysis) -> bool:
        return not (self.purged.sets and any(e.id in self.purged.sets for e in self.sets(analysis)))

    def frozen(self, analysis: Analysis) -> Frozen | None:
        """The stored result that answers for good, now that the rows have gone."""
        return None if self.has_rows(analysis) else self.purged.find(analysis, self.sets(analysis))

    def can_answer(self, analysis: Analysis, metric: Metric | None = None) -> bool:
        """Whether there are rows, or else a frozen result, one that knew `metric` if given."""
        if not (frozen := self.frozen(analysis)):
            return self.has_rows(analysis)
        known = filter(None, map(self.catalogue.metrics.get, frozen.metrics))
        return not metric or any(each.family == metric.family for each in known)

    def metrics(self, analysis: Analysis) -> list[Metric]:
        metrics = self.catalogue.metrics
        return [metrics[analysis.metric]] if analysis.metric else list(metrics)

    def unit(self, analysis: Analysis) -> str:
        """Of one study's results: the one asked for, else the model's, else the data's own."""
        if frozen := self.frozen(analysis):
            return frozen.unit
        model, own = self.catalogue.models[analysis.model], self._set(analysis).unit
        asked: str | None = analysis.options.get("unit")
        if asked and not self.converts(own, asked, model):
            raise InvalidValue(
                f"The data of {analysis.study} are in {own}, which does not convert exactly to "
                f"{asked}. From molar to mass units, the model needs its molar mass."
            )
        return asked or (
            model.unit if model.unit and self.converts(own, model.unit, model) else own
        )

    def converts(self, source: str, target: str, model: Model) -> bool:
        return self.catalogue.units.factor(source, target, model.molar_mass) is not None

    def units_of(self, names: Iterable[str | None], evidence: Iterable[Evidence]) -> list[Record]:
        used = {*names, *[each.unit for each in evidence]}
        return [self.catalogue.units[name] for name in used if name]

    def _set(self, analysis: Analysis) -> PredictionSet:
        if found := self.catalogue.paired.get(analysis.subject, {}).get(analysis.study or ""):
            return found
        others = [
            f"--prediction {prediction} --endpoint {endpoint}"
            for (model, prediction, endpoint), sets in self.catalogue.paired.items()
            if model == analysis.model and analysis.study in sets
        ]
        remedy = f"Try {' or '.join(others)}." if others else "Bring them in with `pkreg import`."
        raise InvalidValue(
            f"{analysis.study} has no paired {analysis.prediction} predictions of "
            f"{analysis.endpoint} from {analysis.model}. {remedy}"
        )


class Selection:
    """The studies of one synthesis, and the evidence that each can offer."""

    def __init__(self, analysis: Analysis, scope: Scope) -> None:
        catalogue = scope.catalogue
        self.analysis, self.scope = analysis, scope
        self.plan = catalogue.plans[analysis.plan] if analysis.plan else None
        self.options = SynthesisOptions(**(self.plan.as_dict() if self.plan else analysis.options))
        self.model = catalogue.models[analysis.model]
        self.metric = catalogue.metrics[analysis.metric or ""]
        self.fitted = tuple(each for name in analysis.models for each in catalogue.ancestry(name))

        self._offers = self._offers_by_study()
        self.evidence = dict(self._offers)
        """By selected study, in name order; empty for one with nothing for this metric."""
        self.passed_over: list[LeftOut] = []
        if self.options.exclude or self.options.study or self.options.where or analysis.rivals:
            self._pass_over_excluded()
        self.unit = self._unit()

        paired = catalogue.paired.get(analysis.subject, {})
        self.evaluations = {s: self._evaluation(paired[s]) for s in self.evidence if s in paired}
        """For each study with paired data, the evaluation that gives its figure."""
        self._pass_over_purged()

        named = set(self.options.study) - set(self.options.exclude) - self._offers.keys()
        self.strangers = {s: min(self._other_subjects(s), default=None) for s in sorted(named)}
        """Studies asked for that have nothing on this subject, with another that they do have."""
        self.known_before_plan = self._known_before(self.plan) if self.plan else []

    @cached_property
    def inputs(self) -> Inputs:
        catalogue = self.scope.catalogue
        evidence = [each for offers in self.evidence.values() for each in offers]
        metrics = {each.metric for each in evidence if isinstance(each, Estimate)}
        clocks = {each.time_unit for each in evidence if isinstance(each, PredictionSet)}
        records = [
            *self.fitted,
            self.metric,
            *([self.plan] if self.plan else []),
            *evidence,
            *[catalogue.studies[study] for study, offers in self.evidence.items() if offers],
            *[catalogue.metrics[metric] for metric in metrics],
            *self.scope.units_of([self.unit, *clocks], evidence),
            *self.scope.links_bearing_on([*self.evidence, *self.strangers], self.fitted),
        ]
        features = [feature for feature, _ in self.options.conditions]
        passed_over = [
            (each.study, each.rule, *map(catalogue.studies[each.study].groups.get, features))
            for each in self.passed_over
        ]
        facts = list(self.evidence), passed_over, self.strangers, self.known_before_plan
        return Inputs.of(self.analysis, records, facts)

    def _offers_by_study(self) -> dict[str, list[Evidence]]:
        catalogue, analysis = self.scope.catalogue, self.analysis
        subjects = ((model, *analysis.subject[1:]) for model in analysis.models)
        evidence = [each for subject in subjects for each in catalogue.evidence.get(subject, ())]
        # Models are compared on paired data alone.
        twins = () if analysis.rivals else catalogue.families[self.metric.family]
        convertible = {twin.name for twin in twins}
        offers: dict[str, list[Evidence]] = {}
        for each in sorted(evidence, key=attrgetter("study", "content_hash")):
            own = offers.setdefault(each.study, [])
            if isinstance(each, PredictionSet) or each.metric in convertible:
                own.append(each)
        return offers

    def _pass_over(self, study: str, rule: str, reason: str) -> None:
        del self.evidence[study]
        self.passed_over.append(LeftOut(study=study, rule=rule, reason=reason))

    def _pass_over_excluded(self) -> None:
        for study in self._offers:
            if reason := self._why_not(study):
                self._pass_over(study, "excluded", reason)

    def _pass_over_purged(self) -> None:
        """A study whose figure would need rows that have gone can offer only a reported one."""
        lost = "The rows of {} were purged, and no result from before then gives this figure."
        for study, evaluation in list(self.evaluations.items()):
            if not self.scope.can_answer(evaluation, self.metric):
                del self.evaluations[study]
                self.evidence[study] = [e for e in self.evidence[study] if isinstance(e, Estimate)]
                if not self.evidence[study]:
                    self._pass_over(study, "purged", lost.format(study))

    def _unit(self) -> str | None:
        if self.metric.dimension not in ("concentration", "log-concentration"):
            return self.metric.unit_for(None)
        if stated := self.options.unit or self.model.unit:
            return stated
        units = [each.unit for offers in self.evidence.values() for each in offers if each.unit]
        distinct = sorted(set(units))
        converts = (self.scope.converts(u, DEFAULT_CONCENTRATION, self.model) for u in distinct)
        if len(distinct) != 1 and (not distinct or any(converts)):
            return DEFAULT_CONCENTRATION
        return max(distinct, key=units.count)

    def _known_before(self, plan: Plan) -> list[str]:
        """External studies with evidence when the plan was written, even if it excludes them."""
        first = self.scope.first_registered(self.model.name)
        internal = self.scope.lineage.development(self.fitted)
        return [each for each in self._offers if first[each] < plan.id and each not in internal]

    def _why_not(self, name: str) -> str | None:
        options = self.options
        if name in options.exclude:
            return f"{name} was excluded by name."
        if options.study and name not in options.study:
            return f"{name} is not among the studies asked for."
        for feature, value in options.conditions:
            stated = self.scope.catalogue.studies[name].groups.get(feature)
            if stated not in [group_of(feature, each) for each in value.split("|")]:
                return f"The {feature} of {name} is {stated or 'not stated'}, not {value}."
        if self.analysis.rivals and len(self._offers[name]) < len(self.analysis.models):
            return f"{name} does not have paired data from every model."
        return None

    def _other_subjects(self, study: str) -> Iterator[tuple[str, str]]:
        for (model, prediction, endpoint), evidence in self.scope.catalogue.evidence.items():
            if model == self.model.name and any(each.study == study for each in evidence):
                yield prediction, endpoint

    def _evaluation(self, paired: PredictionSet) -> Analysis:
        usual = evaluation_of(paired)
        if self.analysis.rivals:
            usual = replace(usual, metric=self.metric.name, rivals=self.analysis.rivals)
        # A log intercept does not convert, so its line is fitted again in the pool's unit.
        if (
            self.metric.dimension == "log-concentration"
            and self.unit
            and self.unit != self.scope.unit(usual)
            and self.scope.converts(paired.unit, self.unit, self.model)
        ):
            return replace(usual, options={"unit": self.unit})
        return usual


def evaluation_of(paired: PredictionSet) -> Analysis:
    return Analysis(
        kind="evaluation",
        model=paired.model,
        study=paired.study,
        prediction=paired.prediction,
        endpoint=paired.endpoint,
    )
