"""Excel workbooks, with each cell as its author sees it.

calamine reads the values. It does not tell which cells are percentages or formulas, or which rows
are hidden, so those are looked up in the XML. openpyxl tells, but takes three times as long.
"""

import io
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from registry.domain.errors import InvalidValue
from registry.domain.imports import ImportOptions
from registry.readers import limits
from registry.readers.cells import as_percentage, decimal_mark, shown
from registry.readers.formats.raw import SAMPLE_ROWS, RawTable, damaged, title_notes
from registry.readers.header import locate

EXCEL = "Excel"
_FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*)(?<!/)>(\s*<(?:\w+:)?f\b)?")
_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row(?=[^<>]*\s(?:hidden=["'][1t]|ht=["']0["']))([^<>]*)""")
_PLACE = re.compile(rb"""\br=["']([A-Z]{0,3})(\d{1,7})["']""")
_STYLE = re.compile(rb"""\bs=["'](\d+)["']""")
_AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'][1t]|calcCompleted=["'][0f]""")

Place = tuple[int, int]


def read_workbook(content: bytes, options: ImportOptions) -> dict[str, RawTable | None]:
    """Each worksheet by its name; None for one that is hidden."""
    try:
        return dict(_worksheets(content, options))
    except Exception as error:
        raise damaged("an Excel workbook", error) from None


def _worksheets(content: bytes, options: ImportOptions) -> Iterator[tuple[str, RawTable | None]]:
    archive = ZipFile(io.BytesIO(content))
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
    parts, percent_styles = _parts(archive), _percent_styles(archive)
    is_stale = _AWAITS_CALCULATION.search(archive.read("xl/workbook.xml"))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            yield sheet.name, None
            continue
        xml = archive.read(parts[sheet.name])
        percentages, formulas = _survey(xml, percent_styles)
        rows = _rows(book.get_sheet_by_name(sheet.name, load_merged_cells=True), percentages)
        uncalculated = [place for place in formulas if is_stale or _value(rows, place) is None]
        hidden = [_place(attributes)[0] + 1 for attributes in _HIDDEN_ROW.findall(xml)]
        yield sheet.name, _table(sheet.name, rows, hidden, uncalculated, options)


def _table(
    name: str,
    rows: list[list[Any]],
    hidden: list[int],
    uncalculated: list[Place],
    options: ImportOptions,
) -> RawTable:
    at, _ = locate(rows, options)
    header, body = [shown(cell) for cell in rows[at]] if rows else [], rows[at + 1 :]

    def load(_: Collection[int]) -> pd.DataFrame:
        for row, column in uncalculated:
            if row > at and _value(rows, (at, column)):
                raise InvalidValue(
                    f"Row {row + 1}, column {header[column]} holds a formula that has not been "
                    "calculated. Open the workbook in Excel, recalculate it and save it."
                )
        return pd.DataFrame(body, range(at + 2, len(rows) + 1), range(len(header)), dtype=object)

    return RawTable(
        format=EXCEL,
        header=header,
        load=load,
        title=name,
        decimal=decimal_mark(chain.from_iterable(body[:SAMPLE_ROWS])) or ".",
        hidden_rows=hidden,
        notes=title_notes(rows[:at]),
    )


def _rows(sheet: CalamineSheet, percentages: list[Place]) -> list[list[Any]]:
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    rows: list[list[Any]] = [[_cell(value) for value in row] for row in cells]
    for row, column in percentages:
        if type(_value(rows, (row, column))) is float:
            rows[row][column] = as_percentage(rows[row][column])
    # Cells merged down a column show one value for all their rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for below in rows[top + 1 : bottom + 1]:
            below[column : column + 1] = rows[top][column : column + 1]
    return rows


def _cell(value: object) -> float | str | None:
    if type(value) is int or type(value) is float:
        return float(value)
    if isinstance(value, CellError):
        return value.value
    return None if value is None else str(value)


def _value(rows: list[list[Any]], place: Place) -> Any:
    row, column = place
    return rows[row][column] if row < len(rows) and column < len(rows[row]) else None


def _survey(xml: bytes, percent_styles: set[bytes]) -> tuple[list[Place], list[Place]]:
    """The places of percentages and of formulas. Refuses a sheet that is too large to load."""
    percentages, formulas, height, width = [], [], 0, 0
    for cell in _FILLED_CELL.finditer(xml):
        attributes, formula = cell.groups()
        is_percent = percent_styles and not percent_styles.isdisjoint(_STYLE.findall(attributes))
        if is_percent or formula or b"r=" in attributes:
            row, column = place = _place(attributes)
            height, width = max(height, row + 1), max(width, column + 1)
            if is_percent:
                percentages.append(place)
            if formula:
                formulas.append(place)
    limits.check_shape(height, width)
    limits.within(limits.WORKSHEET_CELLS, height * width, "cells in one sheet")
    return percentages, formulas


def _place(attributes: bytes) -> Place:
    """The row and column, from 0, of the element with these attributes."""
    match = _PLACE.search(attributes)
    if match is None:
        raise InvalidValue("Its cells do not say where they are. Save it again from Excel.")
    column = 0
    for letter in match[1]:
        column = 26 * column + letter - ord("A") + 1
    return int(match[2]) - 1, column - 1


def _percent_styles(archive: ZipFile) -> set[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {"9": "0%", "10": "0.00%"}
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[custom.attrib["numFmtId"]] = custom.attrib["formatCode"]
    # A quoted or escaped % is only a label: it does not multiply by 100.
    return {
        b"%d" % index
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if "%" in re.sub(r'"[^"]*"|[\\_*].', "", codes.get(style.get("numFmtId", ""), ""))
    }


def _parts(archive: ZipFile) -> dict[str, str]:
    """Where in the archive each sheet is."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    return {
        sheet.attrib["name"]: "xl/" + targets[link].removeprefix("/").removeprefix("xl/")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }
