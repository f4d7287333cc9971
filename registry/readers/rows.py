"""The rows of one table while it is read, with the account of what happens to them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from registry.domain.errors import InvalidValue, Problem
from registry.domain.imports import ImportOptions
from registry.domain.tables import Table
from registry.readers import cells
from registry.readers.formats.raw import RawTable
from registry.readers.header import find, mappings
from registry.readers.sheet import UnitPair

SHOWN_PER_COLUMN = 20


@dataclass(frozen=True)
class Numbers:
    values: pd.Series
    marked: pd.Series
    """Whether the cell had a mark, such as the % of 12% or the < of <0.5."""
    faults: pd.Series
    """Why not, for each row whose cell is not a number."""


class Rows:
    """A table's cells, which column is which, and what has been found so far."""

    def __init__(self, name: str, raw: RawTable, table: Table, options: ImportOptions):
        self.name, self.raw, self.table, self.options = name, raw, table, options
        self.header = raw.header
        self.declared = {column.name: column for column in table.columns}
        self.mapped = {ours: to for ours, to in mappings(options).items() if ours in self.declared}
        """What the user said with `--column`."""
        self.tool: str | None = None
        self.columns: dict[str, int] = {}
        """The position of each of our columns."""
        self.predictions: dict[str, int] = {}
        """In a tool's table, the position of each prediction type."""
        self.consulted: set[int] = set()
        """The positions of the file's own columns, such as EVID, that had a say."""
        self.cells = pd.DataFrame()
        self.set_aside_by_reason: Counter[str] = Counter()
        self.notes = list(raw.notes)
        self.problems: list[Problem] = []
        self.unit_pairs: list[UnitPair] = []
        self._reported: defaultdict[str | None, pd.Index] = defaultdict(lambda: pd.Index([]))

    @property
    def index(self) -> pd.Index:
        return self.cells.index

    def unread(self) -> dict[int, str]:
        """The name, by position, of each column that has been neither read nor consulted."""
        used = self.consulted.union(self.columns.values())
        return {at: name for at, name in enumerate(self.header) if name and at not in used}

    def has(self, name: str) -> bool:
        return find(self.header, name) is not None

    def theirs(self, column: str) -> str:
        return self.header[self.columns[column]] if column in self.columns else column

    def item(self, name: str, *, strictly: bool = True) -> pd.Series:
        """The numbers in one of the file's own columns, such as EVID; NaN if it has none."""
        position = find(self.header, name)
        if position is None:
            return pd.Series(np.nan, index=self.index)
        self.consulted.add(position)
        numbers = self.numbers(position)
        if strictly:
            self.report(numbers.faults, self.header[position])
        return numbers.values

    def numbers(self, position: int, mark: re.Pattern[str] | None = None) -> Numbers:
        column, decimal = self.cells[position], self.raw.decimal
        values = _plain_numbers(column, decimal)
        written = column[~np.isfinite(values) & column.notna()]
        parsed, faults = convert(written, lambda cell: cells.number(cell, decimal, mark), float)
        values.loc[written.index] = parsed
        marked = pd.Series(False, index=self.index)
        if mark:
            marked.loc[written.index] = for_cells(written, lambda c: cells.has_mark(c, mark), bool)
        return Numbers(values, marked, faults)

    def set_aside(self, which: pd.Series, reason: str) -> None:
        which = which.reindex(self.index, fill_value=False)
        if which.any():
            self.set_aside_by_reason[reason] += int(which.sum())
            self.cells = self.cells[~which]

    def refuse(self, message: str, column: str | None = None, row: int | None = None) -> None:
        """Add one problem, of the table, a column or a cell."""
        self.problems.append(Problem(message, self.name, row, column))

    def reject(self, which: pd.Series, column: str | None, message: str) -> None:
        """Add this problem for each of these rows."""
        self.report(pd.Series(message, index=which.index[which], dtype=object), column)

    def report(self, messages: pd.Series, column: str | None) -> None:
        """Add each row's own problem, unless its cell has one already."""
        if messages.empty:
            return
        column = column and self.theirs(column)
        known = messages.index.isin(self._reported[column]) | messages.index.duplicated()
        fresh = messages[~known]
        self._reported[column] = self._reported[column].append(fresh.index)
        first, rest = fresh.iloc[:SHOWN_PER_COLUMN], fresh.index[SHOWN_PER_COLUMN:]
        for row, message in zip(first.index.tolist(), first, strict=True):
            self.refuse(message, column, row)
        if len(rest):
            # With the last row listed, so that sorting by row keeps it after them.
            likewise = f"Likewise {len(rest):,} more, up to row {rest.max()}."
            self.refuse(likewise, column, int(first.index.max()))


def for_cells(values: pd.Series, function: Callable[[Any], Any], dtype: Any = object) -> pd.Series:
    """Apply a function to every cell, calling it once for each distinct one; None is empty."""
    codes, distinct = pd.factorize(values)
    results = pd.Series([*map(function, distinct.tolist()), function(None)], dtype=object)
    if dtype == "category":
        results = results.astype("str")
    return results.astype(dtype).iloc[codes].set_axis(values.index)


def convert(
    values: pd.Series, function: Callable[[Any], Any], dtype: Any
) -> tuple[pd.Series, pd.Series]:
    """Like `for_cells`, but a cell that is refused is missing. Also gives why, by row."""
    faults: dict[Any, str] = {}

    def attempt(cell: object) -> Any:
        try:
            return function(cell)
        except InvalidValue as error:
            faults[cell] = str(error)
            return None

    results = for_cells(values, attempt, dtype)
    faulty = values[values.isin(faults)] if faults else values.iloc[:0]
    return results, for_cells(faulty, faults.get)


def comparables(values: pd.Series) -> pd.Series:
    """The cells in the form in which `--where` compares them."""
    return for_cells(values, cells.comparable, "category")


def matching(values: pd.Series, pattern: re.Pattern[str]) -> pd.Series:
    """Which cells hold text in which the pattern is found."""
    distinct = () if values.dtype.kind in "iuf" else values.unique()
    words = (cell for cell in distinct if isinstance(cell, str) and not cell.isdecimal())
    hits = list(filter(pattern.search, words))
    return values.isin(hits) if hits else pd.Series(False, index=values.index)


def blank(values: pd.Series, *also: str) -> pd.Series:
    if values.dtype.kind in "iuf":
        return values.isna()
    nothing = cells.NO_TEXT.union(also)
    return for_cells(values, lambda cell: cells.shown(cell) in nothing, bool)


def _plain_numbers(column: pd.Series, decimal: str | None) -> pd.Series:
    """The cells that pandas can convert, which is far quicker; NaN for the others."""
    if column.dtype.kind in "iuf":
        return column.astype(float).copy()
    column = column.astype(object)
    kinds = column.map(type)
    plain = kinds.isin([float])
    if decimal == ".":
        plain |= pd.to_numeric(column.where(kinds.isin([str])), errors="coerce").notna()
    return column.where(plain).astype(float)
