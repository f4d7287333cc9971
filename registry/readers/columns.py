"""Cells to columns of the declared types."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from registry.domain.columns import Column
from registry.readers import cells
from registry.readers.rows import Numbers, Rows, convert, for_cells

LEVELS = ("level", "ci_level", "interval_level")
_LABELS = ("participant", "occasion")
_NUMBERS_IN_TEXT = ("factor", "accept")
_LARGEST_COUNT = 2**31 - 1
_ADVICE = {
    "observed": "Write a number with no unit; BLQ or <0.5 for a sample below the limit; "
    "or leave the cell empty if it was not measured or is above the range.",
    "time": "Write the time elapsed, with no unit. For dates or clock times, --column time= "
    "leaves the column out.",
}


def typed(rows: Rows, column: Column) -> pd.Series:
    """One of our columns. A cell that is empty or faulty is missing."""
    if column.name not in rows.columns:
        return _empty(column, rows.index)
    if column.many:
        return _converted(rows, column, cells.several, object).map(lambda parts: parts or ())
    if column.type is bool:
        return _converted(rows, column, cells.flag, "boolean")
    if column.type is str:
        read = cells.label if column.name in _LABELS else cells.text
        return _converted(rows, column, read, "category")
    mark = cells.PERCENT if column.name in LEVELS else None
    return checked(rows, column, rows.numbers(rows.columns[column.name], mark))


def checked(rows: Rows, column: Column, numbers: Numbers) -> pd.Series:
    """The numbers that this column allows. The others are reported, and missing."""
    advice = _ADVICE.get(column.name, cells.ONE_NUMBER)
    rows.report(numbers.faults.map(lambda why: why.replace(cells.ONE_NUMBER, advice)), column.name)
    values = numbers.values

    def without(wrong: pd.Series, message: str) -> pd.Series:
        rows.reject(wrong, column.name, message)
        return values.mask(wrong)

    if column.positive:
        values = without(values <= 0, "This must be above zero. Leave it empty if it is not known.")
    if column.name in LEVELS:
        is_percent = numbers.marked | (values > 1)
        values = values.mask(is_percent, (values.clip(upper=100) / 100).round(12))
        values = without((values < 0.5) | (values >= 1), "Write the level as 0.95, 95 or 95%.")
    if column.type is int:
        wrong = (values % 1 > 0) | (values.abs() > _LARGEST_COUNT)
        wrong |= for_cells(rows.cells[rows.columns[column.name]], cells.reads_either_way, bool)
        values = without(wrong, "This is not a count. Write a whole number, with no marks.")
        return values.astype("Int64")
    return values


def _empty(column: Column, index: pd.Index) -> pd.Series:
    if column.many:
        return pd.Series([()] * len(index), index=index, dtype=object)
    if column.type is str:
        codes = np.full(len(index), -1, dtype=np.int8)
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index([], dtype="str")), index=index)
    dtype = {float: "float64", int: "Int64", bool: "boolean"}[column.type]
    return pd.Series(None, index=index, dtype=dtype)


def _converted(
    rows: Rows, column: Column, read: Callable[[object, Column], Any], dtype: Any
) -> pd.Series:
    def read_cell(cell: object) -> Any:
        if column.name in _NUMBERS_IN_TEXT:
            cell = cells.with_points(cell, rows.raw.decimal)
        return read(cell, column)

    values, faults = convert(rows.cells[rows.columns[column.name]], read_cell, dtype)
    rows.report(faults, column.name)
    return values
