"""The words for a broken rule: why the studies may not be pooled, and what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from shlex import quote

from registry.domain.units import MASS, MOLAR
from registry.domain.words import listed
from registry.gate.dependence import beyond_covariance, in_words, smaller_dependents, unhandled
from registry.gate.pool import Candidate, Pool

Culprits = Sequence[Candidate]
Words = tuple[str, str]
"""The reason, and the remedy."""

_NEEDS = {
    "keep-largest": " --overlap keep-largest needs each study's number of participants.",
    "covariance": " --overlap covariance needs each study's number of participants, and a number "
    "shared that leaves one of the two some of its own.",
}


def _names(culprits: Culprits) -> str:
    return listed(dict.fromkeys(culprit.name for culprit in culprits))


def _has(culprits: Culprits) -> str:
    is_one = len({culprit.name for culprit in culprits}) == 1
    return f"{_names(culprits)} {'has' if is_one else 'have'}"


def _excluding(names: Iterable[str]) -> str:
    return " ".join(f"--exclude {quote(name)}" for name in dict.fromkeys(names))


def _leave_out(culprits: Culprits) -> str:
    return f"Leave out {_names(culprits)}: " + _excluding([culprit.name for culprit in culprits])


def _other_model(pool: Pool, culprits: Culprits) -> Words:
    reason = f"{_has(culprits)} no figure for the locked model {pool.model.name}."
    return reason, _leave_out(culprits)


def _other_prediction(pool: Pool, culprits: Culprits) -> Words:
    offered = listed(sorted({f"{culprit.prediction} {culprit.endpoint}" for culprit in culprits}))
    reason = f"{_has(culprits)} {offered} predictions, not {pool.prediction} {pool.endpoint}."
    return reason, _leave_out(culprits)


def _other_metric(pool: Pool, culprits: Culprits) -> Words:
    reason = f"{_has(culprits)} only metrics that do not convert to {pool.metric.name}."
    return reason, _leave_out(culprits)


def _development_data(pool: Pool, culprits: Culprits) -> Words:
    return " ".join(pool.development[culprit.name] for culprit in culprits), _leave_out(culprits)


def _no_variance(pool: Pool, culprits: Culprits) -> Words:
    why = "".join(f" {note}" for culprit in culprits for note in culprit.notes)
    remedy = "Register its uncertainty: pkreg add estimate ... --se VALUE --supersede --reason TEXT"
    return f"{_has(culprits)} no usable variance.{why}", f"{remedy}\n{_leave_out(culprits)}"


def _other_unit(pool: Pool, culprits: Culprits) -> Words:
    stated = listed([f"{culprit.name} is in {culprit.row.reported_unit}" for culprit in culprits])
    reason = f"{stated}, which does not convert exactly to {pool.unit}."
    remedy = _leave_out(culprits)
    if pool.metric.dimension == "log-concentration":
        reason += " A log intercept moves with the unit, by an amount that depends on the slope."
        remedy += "\nOr import the paired data, from which the line is fitted in any unit."
    elif not pool.model.molar_mass:
        remedy += (
            f"\nFrom {MOLAR} to {MASS} units, give the molar mass: pkreg add model "
            f"{quote(pool.model.name)} --molar-mass G_PER_MOL --supersede --reason TEXT"
        )
    return reason, remedy


def _mixed_matrices(pool: Pool, culprits: Culprits) -> Words:
    groups = defaultdict(list)
    for culprit in culprits:
        groups[culprit.study.groups["matrix"]].append(culprit)
    smallest_first = sorted(groups.items(), key=lambda group: len(group[1]))
    reason = "; ".join(f"{_names(studies)} measured {matrix}" for matrix, studies in smallest_first)
    return f"{reason}.", "Pool them apart: --by matrix"


def _entered_twice(pool: Pool, culprits: Culprits) -> Words:
    counts = Counter(culprit.name for culprit in culprits)
    reason = listed([f"{name} has {count} figures" for name, count in counts.items()])
    remedy = "Find the spare one with `pkreg list estimates`, then: pkreg retract estimate ID"
    return f"{reason} for this metric.", f"{remedy} --reason TEXT"


def _dependent(pool: Pool, culprits: Culprits) -> Words:
    dependences = unhandled(pool)
    reason = " ".join(f"{clause}." for clause in in_words(pool, dependences))
    names = {culprit.name for culprit in culprits}
    smaller = [name for name in smaller_dependents(pool) if name in names]
    method = "robust" if beyond_covariance(pool) else "covariance"
    remedies = [f"Keep one: {_excluding(smaller)}", f"Or allow for it: --overlap {method}"]
    for pair in dependences:
        if not pair.link or pair.link.kind == "detected":
            review = f"pkreg add link {quote(pair.study)} {quote(pair.other)} --kind independent"
            remedies.append(f"If they share nobody: {review} --supersede --reason TEXT")
            break
    return reason + _NEEDS.get(pool.options.overlap, ""), "\n".join(remedies)


def _too_few(pool: Pool, culprits: Culprits) -> Words:
    if len(pool.names) > 1:
        reason = "All the studies depend on one another; --overlap robust needs two groups."
    else:
        left = f"Only {_names(culprits)} remains" if culprits else "No study remains"
        reason = f"{left}, and pooling needs two."
    return reason, "Register another external study's figures: pkreg import FILE"


WORDS: dict[str, Callable[[Pool, Culprits], Words]] = {
    "same-model": _other_model,
    "same-prediction": _other_prediction,
    "same-metric": _other_metric,
    "external": _development_data,
    "usable-variance": _no_variance,
    "convertible-units": _other_unit,
    "same-matrix": _mixed_matrices,
    "one-per-study": _entered_twice,
    "independent": _dependent,
    "enough-studies": _too_few,
}
"""By rule, in the order in which refusals are told."""
