"""The tables in which a row is a record: all but predictions."""

from dataclasses import replace

import pandas as pd

from registry.domain.names import fold
from registry.domain.tables import ESTIMATES
from registry.readers import cells, printed
from registry.readers.columns import typed, typed_frame
from registry.readers.fills import UNIT_COLUMN, Fill, complete
from registry.readers.header import key
from registry.readers.rows import Rows, for_cells, matching, numbers

_PERCENT_UNITS = ("%", "percent", "pct")


def read_records(rows: Rows, fills: list[Fill]) -> pd.DataFrame:
    beside = printed.take_apart(rows)
    frame = typed_frame(rows)
    is_percent = {
        name: matching(rows.cells[position], cells.PERCENT)
        for name, position in rows.columns.items()
        if name in rows.declared and name in UNIT_COLUMN
    }
    if "accept" in frame:
        is_percent["accept"] = frame["accept"].map(lambda pair: "%" in "".join(pair)).astype(bool)
        frame["accept"] = frame["accept"].map(lambda pair: tuple(end.rstrip("% ") for end in pair))
    complete(rows, frame, fills)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))
    if any(marked.any() for marked in is_percent.values()):
        _settle_percentages(rows, frame, pd.DataFrame(is_percent))
    if rows.table is ESTIMATES:
        printed.put_in_columns(rows, frame, beside)
    if rows.table.keeps_other_columns:
        frame["attributes"] = _attributes(rows)
    return frame


def claim_attributes(rows: Rows) -> None:
    """Take every other column for an attribute."""
    taken = {key(rows.theirs(ours)) for ours in rows.columns} | set(map(key, rows.columns))
    for position, name in enumerate(rows.raw.header):
        if key(name) and key(name) not in taken and fold(name) not in rows.declared:
            taken.add(key(name))
            rows.columns[fold(name)] = position


def _settle_percentages(rows: Rows, frame: pd.DataFrame, is_percent: pd.DataFrame) -> None:
    """12.5% is 12.5 in the unit %, if the rest of its row agrees."""
    some, unit = is_percent.any(axis="columns"), frame["unit"]
    every = (is_percent | frame[is_percent.columns].isna()).all(axis="columns")
    if "variance" in frame:
        every &= frame["variance"].isna()
    other = for_cells(unit, lambda text: fold(text or "%") not in _PERCENT_UNITS, bool)
    why = "The row has a percentage, but this is another unit."
    rows.reject(some & other, "unit", f"{why} Write % here, or plain numbers there.")
    why = "Only some numbers of the row are percentages."
    rows.reject(some & unit.isna() & ~every, "unit", f"{why} Write % here if all of them are.")
    frame["unit"] = unit.mask(some & unit.isna(), "%")


def _attributes(rows: Rows) -> pd.Series:
    found: dict[int, dict[str, str]] = {row: {} for row in rows.index.tolist()}
    for name in (name for name in rows.columns if name not in rows.declared):
        free_text = replace(rows.declared["name"], name=name, nullable=True)
        values, written = typed(rows, free_text).astype(object), rows.cells[rows.columns[name]]
        parsed, faults = numbers(written, rows.raw.decimal)
        if len(faults):  # Among words, NA may be a word too, such as a region.
            values = values.mask(written.isin(["NA"]), "NA")
        elif rows.raw.decimal == ",":
            values = values.mask(values.str.contains(",", na=False), parsed.map(cells.shown))
        for row, value in zip(values.dropna().index.tolist(), values.dropna(), strict=True):
            found[row][name] = value
    return pd.Series(list(found.values()), index=rows.index, dtype=object)
