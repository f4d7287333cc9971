"""A value as the text of one cell, on a screen or in a CSV file."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def cell(value: object, digits: int = 4) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case float():
            return f"{value:.{digits}g}"
        case dict():
            texts = {name: cell(item, digits) for name, item in value.items()}
            return " ".join(f"{name}={text}" for name, text in texts.items() if text)
        case list() | tuple():
            return "|".join(cell(item, digits) or "none" for item in value)
    return " ".join(str(value).split())


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_for_spreadsheet, columns))
    writer.writerows([_for_spreadsheet(row[name]) for name in columns] for row in rows)


def _for_spreadsheet(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
