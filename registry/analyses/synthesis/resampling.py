"""The bootstrap of a pool: studies, then the participants within those that have paired data."""

from dataclasses import replace

from registry.analyses.paired import LoadSamples, Task
from registry.analyses.scope import Selection
from registry.analyses.synthesis.members import Members
from registry.domain.hashing import digest
from registry.domain.results import BootstrapInterval
from registry.domain.words import listed
from registry.gate.pool import Candidate, Pool
from registry.stats import pooling, study
from registry.stats.scales import Floats, from_scale

_REPLICATES = 1000


def bootstrap(
    pool: Pool, selection: Selection, load: LoadSamples
) -> tuple[BootstrapInterval | None, list[str]]:
    members, options = Members.of(pool, pool.options.variances), pool.options
    spreads = [_spread(each, pool, selection, load) for each in pool.candidates]
    result = pooling.bootstrap(
        members.values,
        members.variances,
        replicates=[
            None if s is None else y + s for y, s in zip(members.values, spreads, strict=True)
        ],
        draws=options.bootstrap or 0,
        # Seeded from what no change of unit or of order can move.
        seed=int(digest([pool.metric.family, sorted(pool.names)])[:16], 16),
        method=options.method,
        level=options.level,
        groups=[pool.groups[each.name] for each in pool.candidates] if pool.dependences else None,
    )
    notes = [result.note] if result.note else []
    if whole := [each.name for each, s in zip(pool.candidates, spreads, strict=True) if s is None]:
        notes.append(f"The bootstrap takes the figures of {listed(whole)} as they stand.")
    evaluations = (selection.evaluations.get(name) for name in whole)
    if purged := [e.study or "" for e in evaluations if e and not selection.scope.has_rows(e)]:
        notes.append(f"The rows of {listed(purged)} were purged, so cannot be resampled.")
    if not result.draws:
        return None, notes
    lower, upper = from_scale([result.ci_lower, result.ci_upper], pool.scale).tolist()
    return BootstrapInterval(ci_lower=lower, ci_upper=upper, draws=result.draws), notes


def _spread(
    candidate: Candidate, pool: Pool, selection: Selection, load: LoadSamples
) -> Floats | None:
    """How far resampling its participants moves a study's figure; None without their rows."""
    evaluation = selection.evaluations.get(candidate.name)
    if not evaluation or evaluation.rivals or candidate.row.variance_from != "paired data":
        return None
    if not selection.scope.has_rows(evaluation):
        return None
    if pool.metric.dimension in ("concentration", "log-concentration"):
        evaluation = replace(evaluation, options={"unit": pool.unit})
    task = Task.of(evaluation, selection.scope, load)
    replicates = study.replicates(task.paired(), pool.metric, _REPLICATES)
    return replicates - (candidate.value or 0.0) if len(replicates) else None
