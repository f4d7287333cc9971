"""Compute results without storing them. One that fails gives its error, and the rest go on."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import lru_cache, partial

from registry.analyses.paired import Task
from registry.analyses.scope import Scope, Selection
from registry.analyses.workers import in_order
from registry.domain.analysis import Analysis
from registry.domain.errors import InvalidValue, RegistryError
from registry.domain.results import Evaluation, Result
from registry.domain.words import count
from registry.store import samples
from registry.store.database import Connection

log = logging.getLogger(__name__)

Outcome = Result | Exception

FAULTS = (
    *(ArithmeticError, LookupError, ValueError, RuntimeError, MemoryError),
    *(AssertionError, AttributeError, TypeError),
)
"""What an analysis can die of. A failure of the database is not among them, and stops all."""


def attempt(task: Task | Exception) -> Outcome:
    try:
        return task if isinstance(task, Exception) else task.run()
    except FAULTS as error:
        return error


def compute_studies(
    connection: Connection,
    scope: Scope,
    analyses: Sequence[Analysis],
    executor: Executor | None = None,
) -> dict[str, Outcome]:
    load = lru_cache(maxsize=1)(partial(samples.load, connection))

    def task(analysis: Analysis) -> Task | Exception:
        try:
            return Task.of(analysis, scope, load)
        except InvalidValue as error:
            return error

    tasks, outcomes = map(task, analyses), {}
    done = in_order(executor, attempt, tasks) if executor else map(attempt, tasks)
    for analysis, outcome in zip(analyses, done, strict=True):
        outcomes[analysis.key] = outcome
        log.info("Computed the %s", analysis.label)
    return outcomes


def compute_syntheses(
    connection: Connection,
    selections: Sequence[Selection],
    evaluations: Mapping[str, Evaluation | Exception],
) -> dict[str, Outcome]:
    # The gate loads pandera, which the analysis of a single study does without.
    from registry.analyses.synthesis import pool_of, syntheses

    sound = {key: each for key, each in evaluations.items() if isinstance(each, Evaluation)}

    def isolating_faults(batch: Sequence[Selection]) -> list[Outcome]:
        try:
            proposed = [(each, pool_of(each, sound)) for each in batch]
            return list(syntheses(proposed, partial(samples.load, connection)))
        except FAULTS as error:
            if not (half := len(batch) // 2):
                return [error]
            return isolating_faults(batch[:half]) + isolating_faults(batch[half:])

    # To pool the others would drop a study unseen.
    outcomes: dict[str, Outcome] = {
        selection.analysis.key: RegistryError(
            f"The {needed.label} failed: {evaluations[needed.key]}"
        )
        for selection in selections
        for needed in selection.evaluations.values()
        if needed.key not in sound
    }
    ready = [each for each in selections if each.analysis.key not in outcomes]
    log.info("Pooling %s", count(len(ready), "synthesis"))
    return outcomes | dict(
        zip((e.analysis.key for e in ready), isolating_faults(ready), strict=True)
    )
