"""Estimates as papers print them, with their spread in the same cell: 7.07 [-2.92, 17.1]."""

import re
from collections.abc import Iterator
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
    1: "sd (the standard deviation of the errors) or se (the standard error of the figure); "
    "if it is neither, write the figure alone",
    2: "ci (a confidence interval), iqr (quartiles), loa (limits of agreement) or range",
}
_MISTAKEN_FOR = {"iqr": "ci_lower", "loa": "ci_lower", "range": "ci_lower", "sd": "se", "se": "sd"}

_NAMES = {
    "ci": "ci|confidence interval",
    "iqr": "iqr|interquartile range",
    "loa": "loa|limits of agreement",
    "range": "range",
    "sd": r"s\.?d\.?",
    "se": r"s\.?e\.?m?",
}

_TYPOGRAPHY = str.maketrans("−–—‐‑·", "-----.", "*†‡§")
_NUMBER = r"[+-]?\s?(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d+)?\s?%?"
_LEVEL = r"[89]\d(?:[.,]\d)?"
_LEVEL_AFTER = rf"{_LEVEL}%?:|\s?{_LEVEL}\s?%(?=[\s:=]+[+-]?\.?\d)"
_LABEL = rf"(?:{_LEVEL}\s?%\s?)?(?:{'|'.join(_NAMES.values())})(?:{_LEVEL_AFTER})?"
_PRINTED = re.compile(
    rf"(?P<figure>{_NUMBER})\s*(?:(?:±|\+/?-)\s*(?P<margin>{_NUMBER})"
    rf"|[(\[]\s*(?:(?P<label>{_LABEL})[\s:=,]*)?±?(?P<inside>[^()\[\]]{{1,60}})[)\]])",
    re.IGNORECASE,
)
# In (-8 -2) the second dash could be a sign or a separator, so that is no pair.
_PAIR = re.compile(rf"({_NUMBER}?)(?:\s*(?:,(?!\d)|;|~|to)\s*|(?<!\s)-\s?|\s-\s)({_NUMBER})")
_TIGHT_PAIR = re.compile(r"([^,]+),([^,]+)")
_STATED_LEVEL = re.compile(rf"(?<![\d.,])({_LEVEL})\s?%|(?<=ci)({_LEVEL})", re.IGNORECASE)
_MULTIPLE = re.compile(r"\d\s?[×x*]?\s?s[de]\b", re.IGNORECASE)


class Printed(NamedTuple):
    figure: str
    others: str
    is_margin: bool
    label: str


def take_apart(rows: Rows) -> dict[int, Printed]:
    """Leave the bare figure in each cell of `estimate`, and give what stood beside it, by row."""
    if "estimate" not in rows.columns:
        return {}
    written = rows.cells[rows.columns["estimate"]].astype(object)
    found = _by_row(for_cells(written, _printed))
    if found:
        written.loc[list(found)] = [
            printed.figure.rstrip("% ") + "%" if "%" in printed.others else printed.figure
            for printed in found.values()
        ]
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
    if not (match := _PRINTED.fullmatch(cells.shown(cell).translate(_TYPOGRAPHY))):
        return None
    figure, others = match["figure"], (match["margin"] or match["inside"]).strip()
    is_margin = "±" in match[0] or bool(match["margin"])
    return Printed(figure, others, is_margin, match["label"] or "")


def _values(rows: Rows, printed: Printed, stated: str | None) -> dict[str, float | str]:
    if printed.others in cells.NO_NUMBER:
        return {}
    header = rows.theirs("estimate")
    spread = _spread(stated, printed.label, header)
    parts = _parts(printed.others, is_pair=spread not in (None, "sd", "se"))
    if len(parts) == 1 and "%" in parts[0] and not (printed.is_margin or "%" in printed.figure):
        raise InvalidValue("If this is a count and its percentage, write the percentage alone.")
    if not spread:
        raise InvalidValue(
            f"What is '{printed.others}' beside this estimate? Say so as spread (a column, or "
            f"--spread when you add one row): {_MEANINGS[len(parts)]}."
        )
    numbers = [cells.number(part.rstrip("% "), rows.raw.decimal) for part in parts]
    if printed.is_margin and spread in ("ci", "loa"):
        centre = cells.number(printed.figure, rows.raw.decimal, cells.PERCENT)
        numbers = [float(f"{centre + side * numbers[0]:.12g}") for side in (-1, 1)]
    _check_count(numbers, spread)
    values: dict[str, float | str] = dict(zip(_COLUMNS[spread], numbers, strict=False))
    return values | _level(spread, f"{printed.label} {header}") | {"spread": spread}


def _spread(stated: str | None, label: str, header: str) -> str | None:
    """What the row, the cell and the header say, if they agree."""
    if _MULTIPLE.search(header):  # ± 1.96 SD is no SD
        if stated in ("sd", "se"):
            advice = "For 1.96 or 2 SDs, spread is loa; for as many SEs, ci."
            raise InvalidValue(f"The header speaks of a multiple. {advice}", "spread")
        header = ""
    said = {stated, *_named(label), *_named("".join(re.split(r"[(\[,±]", header)[1:]))} - {None}
    if len(said) > 1:
        both = " and ".join(sorted(map(str, said)))
        raise InvalidValue(f"The estimate is said to hold both {both}. Correct one.", "spread")
    return said.pop() if said else None


def _named(words: str) -> Iterator[str]:
    for spread, names in _NAMES.items():
        words, found = re.subn(rf"(?<![a-z])(?:{names})(?![a-z])", "", words, flags=re.IGNORECASE)
        if found:
            yield spread


def _check_count(numbers: list[float], spread: str) -> None:
    if len(numbers) == 1 and spread not in ("sd", "se"):
        advice = "Write both, or else the figure alone."
        raise InvalidValue(f"One number does not fit {spread}, which has two ends. {advice}")
    if len(numbers) == 2 and spread in ("sd", "se"):
        raise InvalidValue(f"This does not fit two numbers. Use {_MEANINGS[2]}.", "spread")
    if len(numbers) == 1 and numbers[0] <= 0:
        raise InvalidValue(f"The {spread} must be above zero. Leave it out if it is not known.")


def _level(spread: str, words: str) -> dict[str, float]:
    stated = ("".join(groups) for groups in _STATED_LEVEL.findall(words))
    levels = {round(float(percent.replace(",", ".")) / 100, 3) for percent in stated}
    if spread == "loa" and levels - {0.95}:
        raise InvalidValue("Only 95% limits of agreement give a variance. Give the SD instead.")
    if spread == "ci" and len(levels) > 1:
        raise InvalidValue(
            "The cell and its header name several levels. Leave only the interval's."
        )
    return {"ci_level": levels.pop()} if spread == "ci" and levels else {}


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
