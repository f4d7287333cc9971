"""Phrases that figures and pages share."""

import re
from collections import defaultdict
from shlex import quote
from types import SimpleNamespace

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


def with_term(result: Calibration, name: str) -> str:
    """The intercept or the slope, with its interval."""
    ends = {end: getattr(result, f"{name}_{end}") for end in ("ci_lower", "ci_upper")}
    return with_interval(
        SimpleNamespace(estimate=getattr(result, name), caution=result.caution, **ends)
    )


def uncertainty(reported: Estimate) -> str:
    if reported.ci_lower is not None:
        level = percent(reported.ci_level or 0.95)
        return f"{level} CI {reported.ci_lower:g} to {reported.ci_upper:g}"
    for name, (lower, upper) in reported.ends.items():
        if name == reported.variance_from:
            return f"{'limits of agreement' if name == 'loa' else name} {lower:g} to {upper:g}"
    stated = {"SE": reported.se, "variance": reported.variance, "SD": reported.sd}
    otherwise = f"from {reported.variance_from} counts" if reported.variance_from else "none"
    return next((f"{name} {value:g}" for name, value in stated.items() if value), otherwise)


def spelled_out(formula: str) -> str:
    return re.sub(r"\b[PO]\b", lambda symbol: _SYMBOLS[symbol[0]], formula)


def circumstances(prediction: str, endpoint: str) -> str:
    kind = f"{prediction} (fitted)" if prediction == INDIVIDUAL else prediction
    return f"{kind} predictions" + ("" if endpoint == CONCENTRATION else f" of {endpoint}")


def chosen_options(result: Result) -> str:
    """The options that are not the defaults, as the command takes them."""
    options = chosen(result.options).items()
    return " ".join(f"--{name} {_argument(name, value)}" for name, value in options)


def broken_rules(result: Synthesis) -> str:
    rules = dict.fromkeys(f"‘{refusal.rule}’" for refusal in result.refusals)
    return f"breaks the {'rule' if len(rules) == 1 else 'rules'} {listed(rules)}"


def remarks(result: Synthesis) -> list[str]:
    """All that is said of a result after its opening, and what became of its studies."""
    said = [*result.reading[_OPENING:], *result.notes]
    if converted := [f"{row.study} ({row.conversion})" for row in result.studies if row.conversion]:
        said.append(f"Converted: {listed(converted)}.")
    return [*said, *(f"Left out: {reason}" for reason in exclusions(result))]


def exclusions(result: Synthesis) -> list[str]:
    """Why studies were left out. A reason that differs only in the study's name is told once."""
    alike = defaultdict[str, list[LeftOut]](list)
    for omitted in result.left_out:
        alike[re.sub(f"^{re.escape(omitted.study)} ", "each ", omitted.reason)].append(omitted)
    return [
        f"{', '.join(omitted.study for omitted in group)}: {reason}"
        if group[1:]
        else group[0].reason
        for reason, group in alike.items()
    ]


def opening(result: Synthesis) -> str:
    return " ".join(result.reading[:_OPENING])


def _argument(name: str, value: object) -> str:
    values = value if isinstance(value, tuple | list) else [value]
    words = [quote(cell(part, digits=15) or "none") for part in values]
    return {"accept": " ", "ranges": ",", "at": ","}.get(name, f" --{name} ").join(words)
