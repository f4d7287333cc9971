"""One raw table to one sheet: the steps that every table takes, in order."""

import logging

import pandas as pd

from registry.domain.errors import InvalidValue
from registry.domain.imports import Account, ImportOptions
from registry.domain.tables import PREDICTIONS, Table
from registry.domain.words import count, listed
from registry.readers import cleanup, fills, layout, mixtures, records
from registry.readers.cells import comparable
from registry.readers.formats.raw import RawTable
from registry.readers.header import column_list, conditions, find, missing_columns
from registry.readers.predictions import read_predictions
from registry.readers.rows import Rows, comparables
from registry.readers.sheet import Sheet

_log = logging.getLogger(__name__)


def tidy(name: str, raw: RawTable, table: Table, options: ImportOptions) -> Sheet:
    if not any(raw.header):
        raise InvalidValue(f"This is empty. The {table.name} table needs a header row.")
    rows = Rows(name, raw, table, options)
    layout.lay_out(rows)
    rows.cells = raw.load(_text_positions(rows))
    if table.keeps_other_columns:
        records.claim_attributes(rows)
    units_row = cleanup.leave_only_data(rows)
    rows_read = len(rows.index) + rows.set_aside_by_reason.total()
    _log.info("Parsed %s of %s", count(rows_read, "row"), name)
    given = [*fills.from_header(rows, units_row), *fills.from_options(rows)]
    if len(rows.index):
        layout.check_columns(rows, {fill.column for fill in given})
        _select(rows)
        _settle_hidden_rows(rows)

    sites, ids_span_sites = mixtures.sites(rows), options.ids == "across-sites"
    if table is PREDICTIONS:
        # Only in other tables may an option be meant for another file of the import.
        for message in missing_columns(raw.header, options, of=table):
            rows.refuse(message)
        frame = read_predictions(rows, sites.map(lambda _: "") if ids_span_sites else sites, given)
    else:
        frame = records.read_records(rows, given)
    if frame.empty and rows.set_aside_by_reason.keys() - {cleanup.UNITS_ROW}:
        reasons = "; ".join(f"{why}: {n:,}" for why, n in rows.set_aside_by_reason.items())
        rows.refuse(f"Every row was set aside ({reasons}). Check the options and the columns.")
    frame = frame.rename_axis("row")
    return Sheet(
        account=_account(rows, rows_read),
        table=table,
        problems=tuple(rows.problems()),
        unit_pairs=tuple(rows.unit_pairs),
        is_selection=bool(options.where),
        ids_span_sites=ids_span_sites,
        header=tuple(raw.header),
        frame=frame,
        sites=sites.reindex(frame.index),
    )


def _text_positions(rows: Rows) -> list[int]:
    """Only predictions are long enough to need the parser's own, faster, numbers."""
    if rows.table is not PREDICTIONS:
        return list(range(len(rows.raw.header)))
    return [at for ours, at in rows.columns.items() if rows.declared[ours].type is str]


def _select(rows: Rows) -> None:
    """Keep the rows that `--where` asks for."""
    for name, equal, value in conditions(rows.options):
        condition, position = f"{name}{'=' if equal else '!='}{value}", find(rows.raw.header, name)
        if position is None:
            rows.notes.append(f"--where {condition} does not apply: there is no such column.")
        else:
            rows.consulted.add(position)
            wanted = [comparable(part) for part in (value, *value.split("|"))]
            found = comparables(rows.cells[position]).isin(wanted)
            rows.set_aside(found != equal, f"not {condition}")


def _settle_hidden_rows(rows: Rows) -> None:
    """A hidden row may have been ruled out, or only put out of the way."""
    hidden = pd.Series(rows.index.isin(rows.raw.hidden_rows), index=rows.index)
    if rows.options.hidden_rows == "exclude":
        rows.set_aside(hidden, "hidden in the worksheet")
    elif hidden.any() and rows.options.hidden_rows != "include":
        rows.refuse(
            f"Rows are hidden or filtered out: {listed(map(str, rows.index[hidden]))}. Say whether "
            "they count, with --hidden-rows include or --hidden-rows exclude."
        )


def _account(rows: Rows, rows_read: int) -> Account:
    if rows.raw.block:
        rows.notes.append(f"Block {rows.raw.block} was read.")
    if rows.unread():
        rows.notes.append(f"Columns ignored: {column_list(rows.unread().values())}.")
    return Account(
        file=rows.name,
        table=rows.table.name,
        format=rows.tool or rows.raw.format,
        columns={ours: rows.raw.header[position] for ours, position in rows.columns.items()},
        rows_read=rows_read,
        rows_used=len(rows.index),
        set_aside=dict(rows.set_aside_by_reason),
        notes=tuple(rows.notes),
    )
