"""What a report shows and in which order, and its tables of which model works where."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from statistics import median_low
from typing import Any, TypeVar

from registry.domain.catalogue import Evidence, Subject
from registry.domain.metrics import Metric
from registry.domain.records import POPULATION, Estimate, Link, Model, Plan
from registry.domain.results import Evaluation, Refusal, Result, StudyCalibration, Synthesis
from registry.domain.words import decimals_of, listed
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
_MODELS_ACROSS = 6
_HALF_PAGE = 56
"""In characters."""
_SHADES = 5


def headlines(studies: Mapping[str, int]) -> dict[str, str]:
    """For each role, the metric that most studies have; never the one that looks best."""
    chosen = {}
    for role, names in _HEADLINES.items():
        if offered := [name for name in names.split() if name in studies]:
            chosen[role] = max(offered, key=studies.__getitem__)
    return chosen or ({"Result": max(studies, key=studies.__getitem__)} if studies else {})


def evaluated(evaluations: Iterable[Evaluation]) -> Counter[str]:
    """How many of these have a figure for each metric."""
    rows = (row for evaluation in evaluations for row in evaluation.metrics)
    return Counter(row.metric for row in rows if row.estimate is not None)


@dataclass
class Chapter:
    """All that is known of one model's predictions of one type and endpoint."""

    outline: "Outline"
    model: Model
    prediction: str
    endpoint: str
    evidence: list[Evidence]
    pools: list[Synthesis]

    @property
    def evaluations(self) -> list[Evaluation]:
        return self.outline.evaluations[self.model.name, self.prediction, self.endpoint]

    @property
    def calibrations(self) -> list[StudyCalibration]:
        return self.outline.calibrations[self.model.name, self.prediction, self.endpoint]

    @cached_property
    def not_external(self) -> set[str]:
        return self.outline.snapshot.not_external(self.model.name)

    @property
    def circumstances(self) -> str:
        return circumstances(self.prediction, self.endpoint)

    @property
    def studies(self) -> set[str]:
        return {record.study for record in self.evidence}

    @property
    def reported(self) -> list[Estimate]:
        return [record for record in self.evidence if isinstance(record, Estimate)]

    @cached_property
    def usual(self) -> dict[str, Synthesis]:
        """By metric, the pools that `sync` makes unasked."""
        return {pool.metric: pool for pool in self.pools if not (pool.plan or chosen_options(pool))}

    @cached_property
    def leading(self) -> dict[str, Synthesis]:
        chosen = headlines({metric: pool.k for metric, pool in self.usual.items()})
        return {role: self.usual[metric] for role, metric in chosen.items()}

    @property
    def lead(self) -> Synthesis | None:
        return next(iter([*self.leading.values(), *self.pools]), None)

    @property
    def featured(self) -> list[tuple[str, Synthesis]]:
        """The results that are shown in full, each with its heading."""
        asked = [pool for pool in self.pools if chosen_options(pool) and not pool.plan]
        latest = sorted(asked, key=lambda pool: pool.id)[-_LATEST_REQUESTS:]
        return [
            *((f"Plan {pool.plan}", pool) for pool in self.pools if pool.plan),
            *self.leading.items(),
            *((f"Unplanned: {chosen_options(pool)}", pool) for pool in latest),
        ]


class Outline:
    """Each kind of result is read only if a page asks for it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.catalogue = snapshot, snapshot.catalogue

    @cached_property
    def chapters(self) -> list[Chapter]:
        models, metrics = self.catalogue.models, self.catalogue.metrics
        pools = _by_subject(self.snapshot.syntheses, lambda pool: metrics[pool.metric].id)
        evidence = defaultdict(list, self.catalogue.evidence)
        return [
            Chapter(self, models[subject[0]], *subject[1:], evidence[subject], pools[subject])
            for subject in sorted({*evidence, *pools}, key=_population_first)
        ]

    @cached_property
    def evaluations(self) -> dict[Subject, list[Evaluation]]:
        return _by_subject(self.snapshot.evaluations, lambda result: result.study)

    @cached_property
    def calibrations(self) -> dict[Subject, list[StudyCalibration]]:
        return _by_subject(self.snapshot.calibrations, lambda result: result.study)

    @property
    def models(self) -> list[Model]:
        models = sorted(self.catalogue.models, key=lambda model: model.key)
        return [model for model in models if self.snapshot.model in (None, model.name)]

    @property
    def is_large(self) -> bool:
        """Whether there are too many models to take in from a grid, or to draw each in a report."""
        return not self.snapshot.model and len(self.chapters) > _MANY_CHAPTERS

    @property
    def title(self) -> str:
        analytes = listed(sorted({model.analyte for model in self.models})) or "pharmacokinetic"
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
        return [link for link in links if reached & {link.study, link.other}]

    @property
    def comparisons(self) -> list[Synthesis]:
        return [pool for pool in self.snapshot.syntheses if pool.versus]

    @property
    def verdicts(self) -> list[tuple[Plan | None, Synthesis | None]]:
        """Every plan, answered or not; then the results that were given limits with no plan."""
        syntheses = self.snapshot.syntheses
        answers = {pool.plan: pool for pool in syntheses}
        plans = sorted(self.catalogue.plans, key=lambda plan: (plan.model, plan.key))
        planned = ((plan, answers.get(plan.name)) for plan in plans)
        unplanned = (pool for pool in syntheses if pool.options["accept"] and not pool.plan)
        return [*planned, *((None, pool) for pool in unplanned)]

    @property
    def refused(self) -> list[Synthesis]:
        return [pool for pool in self.snapshot.syntheses if pool.refusals]

    @property
    def refusals(self) -> list[tuple[Refusal, list[Synthesis]]]:
        """One fault tends to refuse every metric of a model, and is told once."""
        pools = defaultdict(list)
        for result in self.refused:
            for refusal in result.refusals:
                pools[result.model, refusal].append(result)
        return [(refusal, refused) for (_, refusal), refused in pools.items()]


def _by_subject(results: Iterable[R], order: Callable[[R], Any]) -> dict[Subject, list[R]]:
    """Comparisons are left out, since they are of no one model."""
    groups = defaultdict(list)
    for result in sorted(results, key=order):
        if not getattr(result, "versus", None):
            groups[result.model, result.prediction, result.endpoint].append(result)
    return groups


def _population_first(subject: Subject) -> tuple[object, ...]:
    model, prediction, endpoint = subject
    return model.casefold(), prediction != POPULATION, len(prediction), prediction, endpoint


@dataclass(frozen=True)
class Cell:
    id: int
    """Of the result that holds the figure."""
    stale: bool
    mark: str
    """† if the study is not external, ‡ if it is left out for another reason."""
    estimate: float
    ci_lower: float | None
    ci_upper: float | None
    caution: str | None


@dataclass
class MetricTable:
    role: str
    metric: Metric
    unit: str | None
    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)
    """By model, then by study."""
    pools: dict[str, Synthesis] = field(default_factory=dict)

    @property
    def blocks(self) -> Iterator[tuple[list[str], list[str]]]:
        """As many models as fit a page, with the studies that any of them has."""
        models = list(self.cells)
        for start in range(0, len(models), _MODELS_ACROSS):
            block = models[start : start + _MODELS_ACROSS]
            yield block, sorted({study for model in block for study in self.cells[model]})

    @property
    def is_narrow(self) -> bool:
        """Whether it fits half a page."""
        longest = max(len(study) for column in self.cells.values() for study in column)
        return longest + sum(max(len(model), 10) for model in self.cells) <= _HALF_PAGE

    @cached_property
    def everything(self) -> list[Cell]:
        return [cell for column in self.cells.values() for cell in column.values()]

    @cached_property
    def decimals(self) -> int:
        return median_low(map(decimals_of, self.everything))

    @property
    def sides(self) -> tuple[str, str] | None:
        """What it means to lie below and above the ideal, if a figure can lie on either side."""
        if self.metric.is_signed:
            sides = "underpredicts", "overpredicts"
            return sides if self.metric.sign == "predicted-minus-observed" else sides[::-1]
        return None if self.metric.is_error else ("below", "above")

    def shade(self, cell: Cell) -> str:
        """Its side of the ideal, and its distance from it beside the others in this grid."""
        departure = self._departure(cell)
        side = "far" if not self.sides else "low" if departure < 0 else "high"
        depth = min(round(_SHADES * abs(departure) / (self._darkest or 1)), _SHADES)
        return "internal" if cell.mark == "†" else f"{side}{depth}"

    @cached_property
    def _darkest(self) -> float:
        """The furthest twentieth share the darkest shade, so that one outlier pales nothing."""
        external = (cell for cell in self.everything if cell.mark != "†")
        distances = sorted(abs(self._departure(cell)) for cell in external)
        return distances[-1 - len(distances) // 20] if distances else 0

    def _departure(self, cell: Cell) -> float:
        is_ratio = self.metric.scale == "log" and self.metric.ideal == 1 and cell.estimate > 0
        return log(cell.estimate) if is_ratio else cell.estimate - self.metric.ideal


def grids(outline: Outline, metric: str | None = None) -> Iterator[tuple[str, list[MetricTable]]]:
    """For each analyte and kind of prediction, the grids of bias and accuracy, or of one metric."""
    alike = defaultdict[str, list[Chapter]](list)
    for chapter in outline.chapters:
        alike[f"{chapter.model.analyte}, {chapter.circumstances}"].append(chapter)
    for heading, chapters in alike.items():
        chosen = {"": metric} if metric else headlines(_coverage(chapters))
        made = []
        for role, name in list(chosen.items())[:2]:
            made += _by_unit(chapters, role, outline.catalogue.metrics[name])
        if made:
            yield heading, made


def _coverage(chapters: Sequence[Chapter]) -> Counter[str]:
    """How many studies have each metric. Evaluations count only where pools are wanting."""
    studies = Counter[str]()
    for chapter in chapters:
        pooled = Counter({name: pool.k for name, pool in chapter.usual.items()})
        is_covered = chapter.leading.keys() >= {"Bias", "Accuracy"}
        studies += pooled if is_covered else pooled | evaluated(chapter.evaluations)
    return studies


def _by_unit(chapters: Sequence[Chapter], role: str, metric: Metric) -> list[MetricTable]:
    made: dict[str | None, MetricTable] = {}
    for chapter in chapters:
        for unit, study, cell in _cells(chapter, metric.name):
            grid = made.setdefault(unit, MetricTable(role, metric, unit))
            grid.cells.setdefault(chapter.model.name, {})[study] = cell
            if pool := chapter.usual.get(metric.name):
                grid.pools[chapter.model.name] = pool
    return list(made.values())


def _cells(chapter: Chapter, metric: str) -> Iterator[tuple[str | None, str, Cell]]:
    """From the pool, which has every study in one unit and sign; else from the evaluations."""

    def cell(result: Result, study: str, row: Any, mark: str = "") -> Cell:
        ends = getattr(row, "ci_lower", None), getattr(row, "ci_upper", None)
        mark = "†" if study in chapter.not_external else mark
        return Cell(
            result.id, result.stale, mark, row.estimate, *ends, getattr(row, "caution", None)
        )

    if pool := chapter.usual.get(metric):
        for rows, mark in ((pool.studies, ""), (pool.left_out, "‡")):
            shown = (row for row in rows if row.estimate is not None)
            yield from ((pool.unit, row.study, cell(pool, row.study, row, mark)) for row in shown)
        return
    for evaluation in chapter.evaluations:
        for row in evaluation.metrics:
            if row.metric == metric and row.estimate is not None and not evaluation.options:
                yield row.unit, evaluation.study, cell(evaluation, evaluation.study, row)
