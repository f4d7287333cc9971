"""What leads: plans, then one metric each of bias, accuracy and calibration, then the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from registry.domain.catalogue import Evidence, Subject
from registry.domain.records import POPULATION, Estimate, Link, Model, Plan
from registry.domain.results import Evaluation, Refusal, Result, StudyCalibration, Synthesis
from registry.domain.words import listed
from registry.queries.snapshot import Snapshot
from registry.report.wording import chosen_options, circumstances

R = TypeVar("R", bound=Result)

_HEADLINES = {
    "Bias": "mean-error mean-error-obs-minus-pred average-fold-error median-relative-error "
    "mean-relative-error mean-relative-error-obs-minus-pred mean-symmetric-error varvel-mdpe",
    "Accuracy": "within-30 within-20 within-2-fold median-absolute-relative-error rmse "
    "mean-absolute-error mean-absolute-relative-error relative-rmse normalised-rmse "
    "absolute-average-fold-error varvel-mdape",
    "Calibration": "calibration-slope log-calibration-slope",
}
_LATEST_REQUESTS = 3
_MANY_CHAPTERS = 6


def headlines(studies: Mapping[str, int]) -> dict[str, str]:
    """For each role, the metric that most studies have; never the one that looks best."""
    offered = {
        role: [m for m in names.split() if m in studies] for role, names in _HEADLINES.items()
    }
    chosen = {role: max(names, key=studies.__getitem__) for role, names in offered.items() if names}
    return chosen or ({"Result": max(studies, key=studies.__getitem__)} if studies else {})


def evaluated(evaluations: Iterable[Evaluation]) -> Counter[str]:
    """How many of these have a figure for each metric."""
    rows = (row for each in evaluations for row in each.metrics)
    return Counter(row.metric for row in rows if row.estimate is not None)


@dataclass
class Chapter:
    """All that is known of one model's predictions of one type and endpoint."""

    outline: "Outline"
    model: Model
    prediction: str
    endpoint: str

    @property
    def subject(self) -> Subject:
        return self.model.name, self.prediction, self.endpoint

    @property
    def evidence(self) -> list[Evidence]:
        return self.outline.catalogue.evidence.get(self.subject, [])

    @property
    def pools(self) -> list[Synthesis]:
        return self.outline.pools.get(self.subject, [])

    @property
    def evaluations(self) -> list[Evaluation]:
        return self.outline.evaluations.get(self.subject, [])

    @property
    def calibrations(self) -> list[StudyCalibration]:
        return self.outline.calibrations.get(self.subject, [])

    @cached_property
    def not_external(self) -> set[str]:
        return self.outline.snapshot.not_external(self.model.name)

    @property
    def circumstances(self) -> str:
        return circumstances(self.prediction, self.endpoint)

    @property
    def studies(self) -> list[str]:
        return sorted({each.study for each in self.evidence})

    @property
    def reported(self) -> list[Estimate]:
        return [each for each in self.evidence if isinstance(each, Estimate)]

    @cached_property
    def usual(self) -> dict[str, Synthesis]:
        """By metric, the pools that `sync` makes unasked."""
        return {each.metric: each for each in self.pools if not (each.plan or chosen_options(each))}

    @cached_property
    def leading(self) -> dict[str, Synthesis]:
        chosen = headlines({metric: each.k for metric, each in self.usual.items()})
        return {role: self.usual[metric] for role, metric in chosen.items()}

    @property
    def lead(self) -> Synthesis | None:
        return next(iter([*self.leading.values(), *self.pools]), None)

    @property
    def featured(self) -> list[tuple[str, Synthesis]]:
        """The results that are shown in full, each with its heading."""
        asked = [each for each in self.pools if chosen_options(each) and not each.plan]
        latest = sorted(asked, key=lambda each: each.id)[-_LATEST_REQUESTS:]
        return [
            *((f"Plan {each.plan}", each) for each in self.pools if each.plan),
            *self.leading.items(),
            *((f"Unplanned: {chosen_options(each)}", each) for each in latest),
        ]


class Outline:
    """Each kind of result is read only if a page asks for it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.catalogue = snapshot, snapshot.catalogue

    @cached_property
    def chapters(self) -> list[Chapter]:
        subjects = sorted({*self.catalogue.evidence, *self.pools}, key=_population_first)
        return [Chapter(self, self.catalogue.models[model], *rest) for model, *rest in subjects]

    @cached_property
    def pools(self) -> dict[Subject, list[Synthesis]]:
        own = (each for each in self.snapshot.syntheses if not each.versus)
        return _by_subject(sorted(own, key=lambda each: self.catalogue.metrics[each.metric].id))

    @cached_property
    def evaluations(self) -> dict[Subject, list[Evaluation]]:
        own = (each for each in self.snapshot.evaluations if not each.versus)
        return _by_subject(sorted(own, key=lambda each: each.study))

    @cached_property
    def calibrations(self) -> dict[Subject, list[StudyCalibration]]:
        return _by_subject(sorted(self.snapshot.calibrations, key=lambda each: each.study))

    @property
    def models(self) -> list[Model]:
        models = (
            each for each in self.catalogue.models if self.snapshot.model in (None, each.name)
        )
        return sorted(models, key=lambda each: each.key)

    @property
    def is_large(self) -> bool:
        """Whether there are too many models to take in from a grid, or to draw each in a report."""
        return not self.snapshot.model and len(self.chapters) > _MANY_CHAPTERS

    @property
    def title(self) -> str:
        analytes = listed(sorted({each.analyte for each in self.models})) or "pharmacokinetic"
        return f"External validation of {self.snapshot.model or f'{analytes} models'}"

    @property
    def studies(self) -> set[str]:
        return {study for chapter in self.chapters for study in chapter.studies}

    @property
    def links(self) -> list[Link]:
        """Of one model, only the links in the chains that reach its studies."""
        links = self.catalogue.links
        if not self.snapshot.model:
            return links
        reached = self.studies.union(*map(self.snapshot.lineage.dependents, self.studies))
        return [each for each in links if reached & {each.study, each.other}]

    @property
    def comparisons(self) -> list[Synthesis]:
        return [each for each in self.snapshot.syntheses if each.versus]

    @property
    def verdicts(self) -> list[tuple[Plan | None, Synthesis | None]]:
        """Every plan, answered or not; then the results that were given limits with no plan."""
        syntheses = self.snapshot.syntheses
        answers = {each.plan: each for each in syntheses}
        plans = sorted(self.catalogue.plans, key=lambda each: (each.model, each.key))
        unplanned = (each for each in syntheses if each.options["accept"] and not each.plan)
        return [*((p, answers.get(p.name)) for p in plans), *((None, each) for each in unplanned)]

    @property
    def stale(self) -> int:
        return sum(each.stale for each in self.snapshot.answers)

    @property
    def refused(self) -> list[Synthesis]:
        return [each for each in self.snapshot.syntheses if each.refusals]

    @property
    def refusals(self) -> list[tuple[Refusal, list[Synthesis]]]:
        """One fault tends to refuse every metric of a model, and is told once."""
        pools = defaultdict(list)
        for result in self.refused:
            for refusal in result.refusals:
                pools[result.model, refusal].append(result)
        return [(refusal, refused) for (_, refusal), refused in pools.items()]


def _by_subject(results: Iterable[R]) -> dict[Subject, list[R]]:
    groups: dict[Subject, list[R]] = {}
    for each in results:
        groups.setdefault((each.model, each.prediction, each.endpoint), []).append(each)
    return groups


def _population_first(subject: Subject) -> tuple[object, ...]:
    model, prediction, endpoint = subject
    return model.casefold(), prediction != POPULATION, len(prediction), prediction, endpoint
