"""Answer analyses: reuse a result whose inputs are the same, and compute and store the rest."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from registry.analyses.staleness import scope_of
from registry.domain.analysis import Analysis, Inputs, Standing
from registry.domain.errors import InvalidValue
from registry.domain.results import Evaluation, Result
from registry.store import results
from registry.store.audit import Change

_BATCH = 5000
"""Results held in memory at a time."""


class Refresh:
    def __init__(
        self, change: Change, models: Collection[str] | None, executor: Executor | None = None
    ) -> None:
        self._change, self._executor = change, executor
        self.scope = scope_of(change.connection, models)
        self.standings = results.standings(change.connection, models)
        self.before: dict[str, Standing | None] = {}
        """The earlier standing of each analysis whose answer has moved."""
        self.failures: dict[str, tuple[Analysis, Exception]] = {}

    def require(self, analyses: Sequence[Analysis]) -> list[int]:
        """The ids of the current results; the first failure is raised."""
        self.update(analyses)
        for _, error in self.failures.values():
            raise error
        return [self.standings[each.key].result_id or 0 for each in analyses]

    def update(self, analyses: Iterable[Analysis]) -> None:
        distinct = {each.key: each for each in analyses if each.key not in self.failures}
        due = [inputs for inputs in self._inputs(distinct.values()) if not self._is_current(inputs)]
        # Studies first: a synthesis computes any evaluation that it finds missing.
        for is_pool in (False, True):
            stage = [each for each in due if (each.analysis.kind == "synthesis") == is_pool]
            for start in range(0, len(stage), _BATCH):
                self._store(stage[start : start + _BATCH])

    def evaluations(self, analyses: Collection[Analysis]) -> dict[str, Evaluation | Exception]:
        """By key, each one's current result, or what stopped it."""
        self.update(analyses)
        keys = {each.key for each in analyses}
        ids = {key: self.standings[key].result_id or 0 for key in keys - self.failures.keys()}
        loaded = results.load(self._change.connection, "evaluation", list(ids.values()))
        failed = {key: self.failures[key][1] for key in keys & self.failures.keys()}
        return {key: loaded[result_id] for key, result_id in ids.items()} | failed

    def _inputs(self, analyses: Iterable[Analysis]) -> Iterator[Inputs]:
        for analysis in analyses:
            try:
                yield self.scope.inputs(analysis)
            except InvalidValue as error:
                self._fail(analysis, error)

    def _fail(self, analysis: Analysis, error: Exception) -> None:
        self.failures[analysis.key] = analysis, error
        # After a change of method, nothing has yet marked the old answer as out of date.
        standing = self.standings.get(analysis.key)
        if standing and standing.result_id and not standing.stale:
            results.set_standings(self._change, [replace(standing, stale=True)])

    def _is_current(self, inputs: Inputs) -> bool:
        standing = self.standings.get(inputs.analysis.key)
        return bool(standing and standing.fingerprint == inputs.fingerprint and not standing.stale)

    def _store(self, due: Sequence[Inputs]) -> None:
        change = self._change
        ids = results.by_fingerprint(change.connection, [each.fingerprint for each in due])
        computed = list(self._compute([each for each in due if each.fingerprint not in ids]))
        known = (self.standings.get(each.analysis.key) for each in due)
        asked = {each.analysis.key: each.analysis_id for each in known if each}
        new = (inputs.analysis for inputs, _ in computed if inputs.analysis.key not in asked)
        asked |= results.register_analyses(change, new)
        ids |= results.append(change, computed, asked)
        answered = [
            Standing(
                each.analysis,
                asked[each.analysis.key],
                ids[each.fingerprint],
                each.fingerprint,
                False,
            )
            for each in due
            if each.fingerprint in ids
        ]
        results.set_standings(change, answered)
        for standing in answered:
            self.before[standing.analysis.key] = self.standings.get(standing.analysis.key)
            self.standings[standing.analysis.key] = standing

    def _compute(self, due: Sequence[Inputs]) -> Iterator[tuple[Inputs, Result]]:
        # Imported here, so that an answer which is already current loads no statistics.
        from registry.analyses.compute import compute_studies, compute_syntheses

        connection, analyses = self._change.connection, [each.analysis for each in due]
        of_studies = [each for each in analyses if each.kind != "synthesis"]
        outcomes = compute_studies(connection, self.scope, of_studies, self._executor)
        if selections := [self.scope.selection(e) for e in analyses if e.kind == "synthesis"]:
            needed = [each for selection in selections for each in selection.evaluations.values()]
            outcomes |= compute_syntheses(connection, selections, self.evaluations(needed))
        for inputs in due:
            outcome = outcomes[inputs.analysis.key]
            if isinstance(outcome, Exception):
                self._fail(inputs.analysis, outcome)
            else:
                yield inputs, outcome
