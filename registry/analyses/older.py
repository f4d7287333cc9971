"""What older methods left behind: plans, and figures whose rows are purged or at a site."""

import re
from collections.abc import Iterable
from shlex import quote

from registry.domain.metrics import Metric
from registry.domain.options import FORMER_CI
from registry.domain.records import Plan
from registry.domain.study_results import MOST_SET_ASIDE, Caution

COMPLETING_VERSION = 3
"""Of evaluations: the first that completed unquantified samples."""

_UNQUANTIFIED = re.compile(r"([\d,]+) samples? below the limit")


def former_default_note(plan: Plan) -> str:
    return (
        f"The plan {plan.name} stored {FORMER_CI} while that was the default interval, so it takes "
        f"today's default, which contains it. To keep {FORMER_CI}: `pkreg add plan "
        f"{quote(plan.name)} --ci {FORMER_CI} --supersede --reason TEXT`."
    )


def caution(metric: Metric, notes: Iterable[str], samples: int | None) -> Caution | None:
    """Of a figure from before `COMPLETING_VERSION`, which only the log line kept free of bias.

    Its notes are the one place where those methods counted the unquantified samples.
    """
    if metric.quantity == "log-line":
        notes = (note for note in notes if note.startswith("Set aside"))
    found = (match[1] for note in notes for match in _UNQUANTIFIED.finditer(note))
    unquantified = sum(int(number.replace(",", "")) for number in found)
    return "censoring" if unquantified > MOST_SET_ASIDE * ((samples or 0) + unquantified) else None
