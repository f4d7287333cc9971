"""One grid to one sheet: the steps that every table takes, in order."""

import logging
from math import inf

import pandas as pd

from registry.domain.errors import InvalidValue
from registry.domain.imports import Account, ImportOptions
from registry.domain.tables import PREDICTIONS, Table
from registry.domain.words import count
from registry.readers import cells, furniture, records
from registry.readers.grid import Grid
from registry.readers.header import column_list, find
from registry.readers.layout import Layout, faults, fills, lay_out
from registry.readers.predictions import check_predictions, read_predictions
from registry.readers.rows import Rows
from registry.readers.selection import no_such_column, select
from registry.readers.sheet import Sheet
from registry.readers.sites import sites
from registry.readers.stated import Given, stated
from registry.readers.typed import LEVELS, complete, fill

_log = logging.getLogger(__name__)


def tidy(name: str, grid: Grid, table: Table, options: ImportOptions) -> Sheet:
    if not any(grid.header):
        raise InvalidValue(f"This is empty. The {table.name} table needs a header row.")
    layout = lay_out(grid, table, options)
    rows = Rows(name, grid, grid.load(_text_positions(grid, layout)), dict(layout.columns))
    attributes = records.claim_attributes(rows) if table.keeps_other_columns else []
    units_row = furniture.clear(rows, layout)
    rows_read = len(rows.index) + rows.set_aside_by_reason.total()
    _log.info("Parsed %s of %s", count(rows_read, "row"), name)
    given = stated(rows, layout, units_row) + _from_options(layout, options)
    if len(rows.index):
        _check_header(rows, layout, {ours for ours, _, _ in given})
        select(rows, options, strictly=table is PREDICTIONS)

    frame = _frame(rows, layout, options, given)
    if table.keeps_other_columns:
        frame["attributes"] = records.read_attributes(rows, attributes)
    if frame.empty and rows.set_aside_by_reason.keys() - {furniture.UNITS_ROW}:
        reasons = "; ".join(f"{why}: {n:,}" for why, n in rows.set_aside_by_reason.items())
        rows.refuse(f"Every row was set aside ({reasons}). Check the options and the columns.")
    return Sheet(
        account=_account(rows, layout, rows_read),
        table=table,
        problems=tuple(rows.problems),
        unit_pairs=tuple(rows.unit_pairs),
        header=tuple(grid.header),
        frame=frame.rename_axis("row"),
        sites=sites(rows).reindex(frame.index).rename_axis("row"),
    )


def _frame(rows: Rows, layout: Layout, options: ImportOptions, given: list[Given]) -> pd.DataFrame:
    table = layout.table
    if table is PREDICTIONS:
        frame = _completed(rows, read_predictions(rows, layout, options), table, given)
        check_predictions(rows, frame)
        return frame
    frame, percent = records.read_records(rows, table)
    frame = _completed(rows, frame, table, given)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))
    if percent.any(axis=None):
        records.settle_percentages(rows, frame, percent)
    return frame


def _completed(rows: Rows, frame: pd.DataFrame, table: Table, given: list[Given]) -> pd.DataFrame:
    for ours, value, source in given:
        frame[ours] = fill(rows, frame[ours], ours, value, source)
    complete(rows, frame, table.columns)
    return frame


def _text_positions(grid: Grid, layout: Layout) -> list[int]:
    """Only predictions are long enough to need the parser's own, faster, numbers."""
    if layout.table is not PREDICTIONS:
        return list(range(len(grid.header)))
    text = [column.name for column in PREDICTIONS.columns if column.type is str]
    return [layout.columns[name] for name in text if name in layout.columns]


def _from_options(layout: Layout, options: ImportOptions) -> list[Given]:
    given = []
    columns = {column.name: column for column in layout.table.columns}
    for ours, value in fills(layout.table, options).items():
        option = "--" + ours.replace("_", "-")
        if ours == "prediction" and layout.predictions:
            continue
        if isinstance(value, str):
            value = cells.text(value, columns[ours]) or ""
        elif ours in LEVELS and not 0.5 <= (value := value / 100 if value > 1 else value) < 1:
            raise InvalidValue(f"{option} is not a level. Write it as 0.9 or 90.")
        elif not 0 < value < inf:
            raise InvalidValue(f"{option} must be a number above zero.")
        if value:
            given.append((ours, value, option))
    return given


def _check_header(rows: Rows, layout: Layout, supplied: set[str]) -> None:
    header = rows.grid.header
    for fault in faults(layout, header, supplied):
        rows.refuse(str(fault), fault.column)
    # Other tables may share an import with the one that a mapping is meant for.
    for theirs in layout.mapped.values() if layout.table is PREDICTIONS else ():
        if theirs and find(header, theirs) is None:
            rows.refuse(no_such_column("--column", theirs, header))


def _account(rows: Rows, layout: Layout, rows_read: int) -> Account:
    header = rows.grid.header
    ignored = [name for at, name in enumerate(header) if name and at not in rows.consulted]
    return Account(
        file=rows.name,
        table=layout.table.name,
        format=rows.format or layout.tool or rows.grid.format,
        columns={ours: header[position] for ours, position in rows.columns.items()},
        rows_read=rows_read,
        rows_used=len(rows.index),
        set_aside=dict(rows.set_aside_by_reason),
        notes=(*rows.notes, *([f"Columns ignored: {column_list(ignored)}."] if ignored else [])),
    )
