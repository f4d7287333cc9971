"""Phrases that figures and pages share."""

import re
from collections import defaultdict
from shlex import quote
from typing import NamedTuple

from registry.domain.cells import cell
from registry.domain.options import chosen
from registry.domain.records import CONCENTRATION, INDIVIDUAL, Estimate
from registry.domain.results import LeftOut, Result, Synthesis
from registry.domain.study_results import Calibration
from registry.domain.words import listed, percent, with_interval

STALE = "Stale: its inputs have changed since it was computed."
_OPENING = 2
"""A reading starts with a sentence on the mean, and one on a new setting."""
_SYMBOLS = {"P": "predicted", "O": "observed"}


class _Term(NamedTuple):
    estimate: float | None
    ci_lower: float | None
    ci_upper: float | None


def with_term(result: Calibration, name: str) -> str:
    """The intercept or the slope."""
    parts = (getattr(result, name + part) for part in ("", "_ci_lower", "_ci_upper"))
    return with_interval(_Term(*parts))


def uncertainty(reported: Estimate) -> str:
    if reported.ci_lower is not None:
        level = percent(reported.ci_level or 0.95)
        return f"{level} CI {reported.ci_lower:g} to {reported.ci_upper:g}"
    stated = {"SE": reported.se, "variance": reported.variance, "SD": reported.sd}
    otherwise = f"from {reported.variance_from} counts" if reported.variance_from else "none"
    return next((f"{name} {value:g}" for name, value in stated.items() if value), otherwise)


def spelled_out(formula: str) -> str:
    return re.sub(r"\b[PO]\b", lambda symbol: _SYMBOLS[symbol[0]], formula)


def circumstances(prediction: str, endpoint: str) -> str:
    kind = f"{prediction} (fitted)" if prediction == INDIVIDUAL else prediction
    return f"{kind} predictions" + f" of {endpoint}" * (endpoint != CONCENTRATION)


def chosen_options(result: Result) -> str:
    """The options that are not the defaults, as the command takes them."""
    options = chosen(result.options).items()
    return " ".join(f"--{name} {_argument(name, value)}" for name, value in options)


def broken_rules(result: Synthesis) -> str:
    rules = dict.fromkeys(f"‘{each.rule}’" for each in result.refusals)
    return f"breaks the {'rule' if len(rules) == 1 else 'rules'} {listed(rules)}"


def remarks(result: Synthesis) -> list[str]:
    """All that is said of a result after its opening, and what became of its studies."""
    said = [*result.reading[_OPENING:], *result.notes]
    if converted := [f"{row.study} ({row.conversion})" for row in result.studies if row.conversion]:
        said.append(f"Converted: {listed(converted)}.")
    return [*said, *(f"Left out: {each}" for each in exclusions(result))]


def exclusions(result: Synthesis) -> list[str]:
    """Why studies were left out. A reason that differs only in the study's name is told once."""
    alike = defaultdict[str, list[LeftOut]](list)
    for each in result.left_out:
        alike[re.sub(f"^{re.escape(each.study)} ", "each ", each.reason)].append(each)
    return [
        f"{', '.join(each.study for each in group)}: {reason}" if group[1:] else group[0].reason
        for reason, group in alike.items()
    ]


def opening(result: Synthesis) -> str:
    return " ".join(result.reading[:_OPENING])


def _argument(name: str, value: object) -> str:
    values = value if isinstance(value, tuple | list) else [value]
    words = [quote(cell(each, digits=15) or "none") for each in values]
    return {"accept": " ", "ranges": ",", "at": ","}.get(name, f" --{name} ").join(words)
