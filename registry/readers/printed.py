"""Estimates as papers print them, with their spread in the same cell: 7.07 [-2.92, 17.1]."""

import re
from typing import Any, NamedTuple

import pandas as pd

from registry.domain.errors import InvalidValue
from registry.domain.words import listed
from registry.readers import cells
from registry.readers.rows import Rows, for_cells

_COLUMNS = {
    "ci": ("ci_lower", "ci_upper"),
    "iqr": ("q1", "q3"),
    "loa": ("loa_lower", "loa_upper"),
    "range": (),
    "sd": ("sd",),
    "se": ("se",),
}
_MEANINGS = {
    1: "sd (the standard deviation of the errors) or se (the standard error of the figure)",
    2: "ci (a confidence interval), iqr (quartiles), loa (limits of agreement) or range",
}
_MISTAKEN_FOR = {"iqr": "ci_lower", "loa": "ci_lower", "range": "ci_lower", "sd": "se", "se": "sd"}

_DASHES = str.maketrans("−–—‐‑", "-----")
_NUMBER = r"[+-]?\s?(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d+)?\s?%?"
_LABEL = r"(?:(?P<level>\d\d)\s?%\s?)?(?P<label>ci|iqr|loa|range|sd|se)\b"
_PRINTED = re.compile(
    rf"(?P<figure>{_NUMBER})\s*(?:(?:±|\+/?-)\s*(?P<margin>{_NUMBER})"
    rf"|[(\[]\s*(?:{_LABEL}[\s:=,]*)?±?(?P<inside>[^()\[\]]{{1,60}})[)\]])",
    re.IGNORECASE,
)
# In (-8 -2) the second dash could be a sign or a separator, so that is no pair.
_PAIR = re.compile(rf"({_NUMBER}?)(?:\s*(?:,(?!\d)|;|~|to)\s*|(?<!\s)-\s?|\s-\s)({_NUMBER})")
_TIGHT_PAIR = re.compile(r"([^,]+),([^,]+)")
_HEADED = re.compile(_LABEL, re.IGNORECASE)


class Printed(NamedTuple):
    figure: str
    others: str
    is_margin: bool
    label: str | None
    level: float | None


def take_apart(rows: Rows) -> dict[int, Printed]:
    """Leave the bare figure in each cell of `estimate`, and give what stood beside it, by row."""
    if "estimate" not in rows.columns:
        return {}
    written = rows.cells[rows.columns["estimate"]].astype(object)
    found = _by_row(for_cells(written, _printed))
    if found:
        written.loc[list(found)] = [printed.figure for printed in found.values()]
        rows.cells[rows.columns["estimate"]] = written
    return found


def put_in_columns(rows: Rows, frame: pd.DataFrame, found: dict[int, Printed]) -> None:
    """Give each printed number the column that its row's `spread` names."""
    spreads = _by_row(frame["spread"])
    for row in sorted(found.keys() | spreads.keys()):
        try:
            if row not in found:
                _check_own_columns(frame, row, spreads[row])
                continue
            for column, value in _values(rows, found[row], spreads.get(row)).items():
                if pd.notna(given := frame.at[row, column]) and given != value:
                    raise InvalidValue(f"The estimate's cell says {value}. Keep one.", column)
                frame.at[row, column] = value
        except InvalidValue as fault:
            rows.report(pd.Series({row: str(fault)}), fault.column or "estimate")


def _by_row(values: pd.Series) -> dict[int, Any]:
    given = values.dropna()
    return dict(zip(given.index.tolist(), given, strict=True))


def _printed(cell: object) -> Printed | None:
    if not (match := _PRINTED.fullmatch(cells.shown(cell).translate(_DASHES))):
        return None
    figure = match["figure"].rstrip("% ")
    others = (match["margin"] or match["inside"]).strip()
    return Printed(
        figure=f"{figure}%" if "%" in match["figure"] + others else figure,
        others=others,
        is_margin="±" in match[0] or bool(match["margin"]),
        label=match["label"] and match["label"].lower(),
        level=_level(match),
    )


def _level(labelled: re.Match[str] | None) -> float | None:
    return int(labelled["level"]) / 100 if labelled and labelled["level"] else None


def _values(rows: Rows, printed: Printed, stated: str | None) -> dict[str, float | str]:
    headed = _HEADED.search(rows.theirs("estimate").partition("(")[2])
    labels = {stated, printed.label, headed and headed["label"].lower()} - {None}
    if len(labels) > 1:
        said = " and ".join(sorted(map(str, labels)))
        raise InvalidValue(f"The estimate is said to hold both {said}. Correct one.", "spread")
    spread = labels.pop() if labels else None
    parts = _parts(printed.others, is_pair=spread not in (None, "sd", "se"))
    if not spread:
        raise InvalidValue(
            f"What is '{printed.others}' beside this estimate? Say so in the column spread: "
            f"{_MEANINGS[len(parts)]}."
        )
    numbers = [cells.number(part.rstrip("% "), rows.raw.decimal) for part in parts]
    if printed.is_margin and spread in ("ci", "loa"):
        centre = cells.number(printed.figure, rows.raw.decimal, cells.PERCENT)
        numbers = [float(f"{centre + side * numbers[0]:.12g}") for side in (-1, 1)]
    if len(numbers) != (len(_COLUMNS[spread]) or 2):
        advice = f"For '{printed.others}', spread is {_MEANINGS[len(numbers)]}."
        raise InvalidValue(f"This does not fit the estimate's cell. {advice}", "spread")
    if len(numbers) == 1 and numbers[0] <= 0:
        raise InvalidValue(f"The {spread} must be above zero. Leave it out if it is not known.")
    values: dict[str, float | str] = dict(zip(_COLUMNS[spread], numbers, strict=False))
    level = printed.level or _level(headed)
    if level and spread == "ci":
        values["ci_level"] = level
    elif level not in (None, 0.95):
        raise InvalidValue("Only 95% limits of agreement give a variance. Give the SD instead.")
    return values | {"spread": spread}


def _parts(others: str, is_pair: bool) -> tuple[str, ...]:
    """One number or two. 2,9 is two only where two are expected."""
    if pair := _PAIR.fullmatch(others):
        return pair.groups()
    is_one = re.fullmatch(_NUMBER, others) and others.count(",") < 2
    if (pair := _TIGHT_PAIR.fullmatch(others)) and (is_pair or "." in others or not is_one):
        return pair.groups()
    if is_one:
        return (others,)
    advice = "Write two numbers as in (-8 to -2), or one as in ± 6.1."
    raise InvalidValue(f"'{others}' cannot be read in just one way. {advice}")


def _check_own_columns(frame: pd.DataFrame, row: int, spread: str) -> None:
    """Quartiles that were typed under ci_lower and ci_upper must not pass for an interval."""
    mistaken, own = _MISTAKEN_FOR.get(spread), list(_COLUMNS[spread])
    if (
        mistaken
        and pd.notna(frame.at[row, mistaken])
        and all(pd.isna(frame.at[row, c]) for c in own)
    ):
        advice = f"Move it to {listed(own)}" if own else "A range gives no variance: leave it out"
        raise InvalidValue(
            f"The row's spread is {spread}, which does not belong here. {advice}, or empty spread.",
            mistaken,
        )
