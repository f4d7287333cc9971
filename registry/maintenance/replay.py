"""Compute stored results again, from the records that were in force at the time."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from math import isclose, isfinite
from typing import Any

from registry.analyses.compute import Outcome, compute_studies, compute_syntheses
from registry.analyses.scope import Scope
from registry.analyses.staleness import scope_of
from registry.domain.analysis import METHOD_VERSION, Analysis
from registry.domain.custody import Fault
from registry.domain.records import PredictionSet
from registry.domain.results import Evaluation
from registry.store import contents, results
from registry.store.contents import Computed
from registry.store.database import Connection

_RELATIVE, _ABSOLUTE = 1e-6, 1e-12
_WORDING = ("notes", "reading", "verdict_reason", "reason", "remedy", "conversion", "formula")
"""A release may improve these without a new method version. The chain covers them."""


class Replay:
    def __init__(self, connection: Connection, purged: set[int]) -> None:
        self._connection, self._purged = connection, purged
        self.replayed = self.passed_over = 0

    def faults(self, ids: list[int]) -> list[Fault]:
        """Of some results of one entry."""
        stored = contents.computed(self._connection, ids)
        due = [each for each in stored if each.method_version == METHOD_VERSION]
        faults: list[Fault] = []
        if due:
            models = {model for each in due for model in each.analysis.models}
            scope = scope_of(self._connection, models, due[0].entry_id)
            due = [each for each in due if not self._needs_purged_rows(scope, each.analysis)]
            faults += self._compared(scope, due)
        self.replayed += len(due)
        self.passed_over += len(stored) - len(due)
        return faults

    def _needs_purged_rows(self, scope: Scope, analysis: Analysis) -> bool:
        """A pool rests on stored evaluations, and only its bootstrap goes back to the rows."""
        if analysis.kind != "synthesis":
            return any(each.id in self._purged for each in scope.sets(analysis))
        selection = scope.selection(analysis)
        sets = (each for each in selection.inputs.records if isinstance(each, PredictionSet))
        return bool(selection.options.bootstrap) and any(each.id in self._purged for each in sets)

    def _compared(self, scope: Scope, due: Sequence[Computed]) -> Iterator[Fault]:
        outcomes = self._outcomes(scope, [each.analysis for each in due])
        stored: dict[int, Any] = {}
        for kind in {each.analysis.kind for each in due}:
            ids = [each.id for each in due if each.analysis.kind == kind]
            stored |= results.load(self._connection, kind, ids)
        for each in due:
            analysis, outcome = each.analysis, outcomes[each.analysis.key]
            if each.id not in stored:
                problem = "was removed"
            elif scope.inputs(analysis).fingerprint != each.fingerprint:
                problem = "does not rest on the records of its time"
            elif isinstance(outcome, Exception):
                problem = f"cannot be computed again: {outcome}"
            elif difference := next(_differences(stored[each.id], outcome, ""), None):
                problem = f"does not replay: {difference}"
            else:
                continue
            yield Fault(analysis.kind, each.id, f"The {analysis.label} {problem}.")

    def _outcomes(self, scope: Scope, analyses: Sequence[Analysis]) -> dict[str, Outcome]:
        connection = self._connection
        outcomes = compute_studies(
            connection, scope, [a for a in analyses if a.kind != "synthesis"]
        )
        if selections := [scope.selection(each) for each in analyses if each.kind == "synthesis"]:
            needed = {e.key: e for selection in selections for e in selection.evaluations.values()}
            wanted = {key: scope.inputs(each).fingerprint for key, each in needed.items()}
            ids = results.by_fingerprint(connection, list(wanted.values()))
            loaded = results.load(connection, "evaluation", list(ids.values()))
            lost = LookupError("it is no longer stored")
            evaluations: dict[str, Evaluation | Exception] = {
                key: loaded.get(ids.get(fingerprint, 0), lost)
                for key, fingerprint in wanted.items()
            }
            outcomes |= compute_syntheses(connection, selections, evaluations)
        return outcomes


def _differences(stored: Any, again: Any, place: str) -> Iterator[str]:
    if is_dataclass(again) and type(stored) is type(again):
        for name in (each.name for each in fields(again) if each.compare):
            if name not in _WORDING:
                yield from _differences(
                    getattr(stored, name), getattr(again, name), f"{place}.{name}"
                )
    elif isinstance(again, tuple) and isinstance(stored, tuple) and len(stored) == len(again):
        for position, pair in enumerate(zip(stored, again, strict=True)):
            yield from _differences(*pair, f"{place}[{position}]")
    elif isinstance(again, dict) and isinstance(stored, dict):
        # An option that was added later is absent from the one, and None in the other.
        for name in sorted(stored.keys() | again.keys()):
            yield from _differences(stored.get(name), again.get(name), f"{place}.{name}")
    elif not _agree(stored, again):
        yield f"{place[1:]} is stored as {stored!r:.60}, but comes out as {again!r:.60}"


def _agree(stored: Any, again: Any) -> bool:
    if isinstance(again, float) and not isfinite(again):
        return stored is None
    if isinstance(again, float) and isinstance(stored, float):
        return isclose(stored, again, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)
    return bool(stored == again)
