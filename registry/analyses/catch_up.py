"""The work of a `sync`: which analyses there should be, and how their answers moved."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace

from registry.analyses.requests import of_plan
from registry.analyses.runner import Refresh
from registry.analyses.scope import Scope, evaluation_of
from registry.domain.analysis import Analysis
from registry.domain.catalogue import Catalogue, Subject
from registry.domain.errors import RegistryError
from registry.domain.metrics import Metric
from registry.domain.options import DEFAULT_OPTIONS
from registry.domain.outcomes import Failure, Movement, Sync
from registry.domain.records import Estimate
from registry.domain.results import Evaluation
from registry.store import results
from registry.store.audit import Change


def catch_up(
    change: Change, models: Collection[str] | None, executor: Executor | None, run: int
) -> Sync:
    refresh = Refresh(change, models, executor)
    catalogue = refresh.scope.catalogue
    asked = [each.analysis for each in refresh.standings.values() if each.result_id]
    refresh.update(usual := list(usual_analyses(refresh.scope)))
    evaluations = refresh.evaluations([each for each in usual if each.kind == "evaluation"])
    pools = list(_pools(catalogue, evaluations))
    refresh.update([*map(of_plan, catalogue.plans), *pools, *asked])

    movements = tuple(_movements(change, refresh))
    kinds = Counter(refresh.standings[key].analysis.kind for key in refresh.before)
    return Sync(
        run=run,
        computed=len(movements),
        refused=sum(each.status == "refused" for each in movements),
        failed=len(refresh.failures),
        evaluations=kinds["evaluation"],
        calibrations=kinds["calibration"],
        changes=movements,
        failures=tuple(
            Failure(analysis=analysis.label, cause=_cause(error))
            for analysis, error in refresh.failures.values()
        ),
    )


def usual_analyses(scope: Scope) -> Iterator[Analysis]:
    """The default evaluation and calibration of each set."""
    for sets in scope.catalogue.paired.values():
        for usual in map(evaluation_of, sets.values()):
            yield from filter(scope.can_answer, (usual, replace(usual, kind="calibration")))


def usual_pool(subject: Subject, metric: Metric) -> Analysis:
    model, prediction, endpoint = subject
    return Analysis(
        kind="synthesis",
        model=model,
        metric=metric.name,
        prediction=prediction,
        endpoint=endpoint,
        options=DEFAULT_OPTIONS,
    )


def _pools(
    catalogue: Catalogue, evaluations: Mapping[str, Evaluation | Exception]
) -> Iterator[Analysis]:
    """Each metric in which two studies have a figure; a sign twin only if it was reported."""
    offered = defaultdict[Subject, defaultdict[str, set[str]]](lambda: defaultdict(set))
    for subject, evidence in catalogue.evidence.items():
        for figure in evidence:
            if isinstance(figure, Estimate):
                offered[subject][figure.metric].add(figure.study)
    for each in evaluations.values():
        if isinstance(each, Evaluation):
            # A frozen evaluation can hold a metric that has since been retracted.
            held = (catalogue.metrics.get(m.metric) for m in each.metrics if m.estimate is not None)
            for metric in filter(None, held):
                first = catalogue.families[metric.family][0]
                offered[each.model, each.prediction, each.endpoint][first.name].add(each.study)

    for subject, studies in sorted(offered.items()):
        for metric in sorted((catalogue.metrics[name] for name in studies), key=lambda m: m.id):
            twins = catalogue.families[metric.family]
            if len(set().union(*(studies.get(twin.name, ()) for twin in twins))) >= 2:
                yield usual_pool(subject, metric)


def _movements(change: Change, refresh: Refresh) -> Iterator[Movement]:
    moved = [
        (refresh.standings[key], before and before.result_id)
        for key, before in refresh.before.items()
        if refresh.standings[key].analysis.kind == "synthesis"
    ]
    ids = [each for now, before in moved for each in (now.result_id, before) if each]
    headlines = results.headlines(change.connection, ids)
    for now, before in moved:
        yield Movement.of(now.analysis, headlines.get(before or 0), headlines[now.result_id or 0])


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, RegistryError) else f"{type(error).__name__}: {error}"
