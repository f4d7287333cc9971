"""The rules. Each is a pandera check over the rows of many pools, and the words for a failure.

`screening` builds the frames: a row per candidate, or per pool, with the columns used here.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from shlex import quote

import numpy as np
import pandas as pd

from registry.domain.units import MASS, MOLAR
from registry.domain.words import listed
from registry.gate.dependence import beyond_covariance, unhandled
from registry.gate.pool import Candidate, Pool

Culprits = Sequence[Candidate]
Words = tuple[str, str]
"""The reason, and the remedy."""


_NEEDS = {
    "keep-largest": " --overlap keep-largest needs each study's number of participants.",
    "covariance": " --overlap covariance needs each study's number of participants, and a number "
    "shared that leaves one of the two some of its own.",
}


@dataclass(frozen=True)
class Rule:
    name: str
    holds: Callable[[pd.DataFrame], "pd.Series[bool]"]
    explain: Callable[[Pool, Culprits], Words]
    leaves_out: bool = False
    """A study that fails it is left out, unless it was asked for by name."""


def _names(culprits: Culprits) -> str:
    return listed(dict.fromkeys(each.name for each in culprits))


def _has(culprits: Culprits) -> str:
    return f"{_names(culprits)} {'has' if len({each.name for each in culprits}) == 1 else 'have'}"


def _excluding(names: Sequence[str]) -> str:
    return " ".join(f"--exclude {quote(name)}" for name in dict.fromkeys(names))


def _unname(culprits: Culprits) -> str:
    return f"Leave out {_names(culprits)}: " + _excluding([each.name for each in culprits])


def _agrees(column: str) -> Callable[[pd.DataFrame], "pd.Series[bool]"]:
    return lambda rows: rows[column] == rows[f"pool_{column}"]


def _other_model(pool: Pool, culprits: Culprits) -> Words:
    reason = f"{_has(culprits)} no figure for the locked model {pool.model.name}."
    return reason, _unname(culprits)


def _other_prediction(pool: Pool, culprits: Culprits) -> Words:
    offered = listed(sorted({f"{each.prediction} {each.endpoint}" for each in culprits}))
    reason = f"{_has(culprits)} {offered} predictions, not {pool.prediction} {pool.endpoint}."
    return reason, _unname(culprits)


def _other_metric(pool: Pool, culprits: Culprits) -> Words:
    reason = f"{_has(culprits)} only metrics that do not convert to {pool.metric.name}."
    return reason, _unname(culprits)


def _development_data(pool: Pool, culprits: Culprits) -> Words:
    return " ".join(pool.development[each.name] for each in culprits), _unname(culprits)


def _has_usable_variance(rows: pd.DataFrame) -> "pd.Series[bool]":
    # Without a figure in the pool's unit, it is for another rule to speak.
    return rows["variance"].between(0, np.inf, inclusive="neither") | ~rows["has_figure"]


def _no_variance(pool: Pool, culprits: Culprits) -> Words:
    why = "".join(f" {note}" for each in culprits for note in each.notes)
    remedy = "Register its uncertainty: pkreg add estimate ... --se VALUE --supersede --reason TEXT"
    return f"{_has(culprits)} no usable variance.{why}", f"{remedy}\n{_unname(culprits)}"


def _other_unit(pool: Pool, culprits: Culprits) -> Words:
    stated = listed([f"{each.name} is in {each.row.reported_unit}" for each in culprits])
    reason = f"{stated}, which does not convert exactly to {pool.unit}."
    remedy = _unname(culprits)
    if pool.metric.dimension == "log-concentration":
        reason += " A log intercept moves with the unit, by an amount that depends on the slope."
        remedy += "\nOr import the paired data, from which the line is fitted in any unit."
    elif not pool.model.molar_mass:
        remedy += (
            f"\nFrom {MOLAR} to {MASS} units, give the molar mass: pkreg add model "
            f"{quote(pool.model.name)} --molar-mass G_PER_MOL --supersede --reason TEXT"
        )
    return reason, remedy


def _has_one_matrix(rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows.groupby("pool")["matrix"].transform("nunique") <= 1) | rows["matrix"].isna()


def _mixed_matrices(pool: Pool, culprits: Culprits) -> Words:
    groups = defaultdict(list)
    for each in culprits:
        groups[each.study.groups["matrix"]].append(each)
    smallest_first = sorted(groups.items(), key=lambda group: len(group[1]))
    reason = "; ".join(f"{_names(studies)} measured {matrix}" for matrix, studies in smallest_first)
    return f"{reason}.", "Pool them apart: --by matrix"


def _entered_twice(pool: Pool, culprits: Culprits) -> Words:
    counts = Counter(each.name for each in culprits)
    reason = listed([f"{name} has {count} figures" for name, count in counts.items()])
    remedy = "Find the spare one with `pkreg list estimates`, then: pkreg retract estimate ID"
    return f"{reason} for this metric.", f"{remedy} --reason TEXT"


def _dependent(pool: Pool, culprits: Culprits) -> Words:
    dependences, sizes = unhandled(pool), pool.sizes
    reason = " ".join(f"{dependence}." for dependence in dependences)
    pairs = [sorted((each.study, each.other), key=lambda s: sizes[s] or 0) for each in dependences]
    remedy = f"Keep one: {_excluding([smaller for smaller, _ in pairs])}"
    remedy += (
        f"\nOr allow for it: --overlap {'robust' if beyond_covariance(pool) else 'covariance'}"
    )
    reason += _NEEDS.get(pool.options.overlap, "")
    if indirect := next((each for each in dependences if len(each.chain) > 1), None):
        remedy += (
            f"\nIf they share nobody: pkreg add link {quote(indirect.study)} "
            f"{quote(indirect.other)} --kind independent --reason TEXT"
        )
    return reason, remedy


def _too_few(pool: Pool, culprits: Culprits) -> Words:
    if len(pool.names) > 1:
        reason = "All the studies depend on one another; --overlap robust needs two groups."
    else:
        left = f"Only {_names(culprits)} remains" if culprits else "No study remains"
        reason = f"{left}, and pooling needs two."
    return reason, "Register another external study's figures: pkreg import FILE"


ENTRY_RULES = (
    Rule("same-model", _agrees("model"), _other_model),
    Rule("same-prediction", _agrees("prediction"), _other_prediction),
    Rule("same-metric", _agrees("metric"), _other_metric, leaves_out=True),
    Rule("external", lambda rows: ~rows["is_development"], _development_data, leaves_out=True),
    Rule("usable-variance", _has_usable_variance, _no_variance, leaves_out=True),
)
"""Whether each study may enter."""

COMPANY_RULES = (
    Rule("convertible-units", lambda rows: rows["converts"], _other_unit),
    Rule("same-matrix", _has_one_matrix, _mixed_matrices),
    Rule(
        "one-per-study",
        lambda rows: ~rows.duplicated(["pool", "study"], keep=False),
        _entered_twice,
    ),
    Rule("independent", lambda rows: ~rows["is_dependent"], _dependent),
)
"""Whether those that entered belong together."""

POOL_RULES = (Rule("enough-studies", lambda pools: pools["studies"] >= 2, _too_few),)
