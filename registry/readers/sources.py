"""Files, workbooks, folders and DataFrames, each to its sheets."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from registry.domain.errors import InvalidValue, Problem
from registry.domain.hashing import sha256
from registry.domain.imports import ImportOptions
from registry.domain.names import fold, suggestion
from registry.domain.tables import MODELS, TABLES
from registry.domain.words import listed
from registry.readers import limits
from registry.readers.delimited import text_grid
from registry.readers.frames import frame_grid, parquet_grid, sas_grid
from registry.readers.grid import Grid
from registry.readers.header import find, mappings, recognise
from registry.readers.selection import conditions, no_such_column
from registry.readers.sheet import Sheet, passed_over, refused
from registry.readers.tidy import tidy
from registry.readers.workbook import workbook_grids

_WORKBOOKS = (".xlsx", ".xlsm")
_UNSUPPORTED = (".xls", ".xlsb", ".ods", ".numbers", ".sas7bdat")
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".xpt", *_WORKBOOKS, *_UNSUPPORTED)
_DEFAULTS = ImportOptions()
_log = logging.getLogger(__name__)


def read(paths: Iterable[str | PathLike[str]], options: ImportOptions = _DEFAULTS) -> list[Sheet]:
    """A sheet for every table in these files, workbooks and folders, and for all passed over."""
    try:
        named = _columns_named(options)
    except InvalidValue as error:
        return [refused("the options", str(error))]
    sheets = [sheet for path in paths for sheet in _read_path(Path(path), options)]
    return _with_unmatched(sheets, named)


def read_frame(table_name: str, frame: pd.DataFrame, options: ImportOptions = _DEFAULTS) -> Sheet:
    name = f"the {table_name} frame"
    if (table := TABLES.get(fold(table_name))) is None:
        advice = suggestion(table_name, TABLES) or f" Use one of {', '.join(TABLES)}."
        return refused(name, f"There is no table '{table_name}'.{advice}")
    try:
        sheet = tidy(name, frame_grid(frame, table.name), table, options)
        return _with_unmatched([sheet], _columns_named(options))[0]
    except InvalidValue as error:
        return refused(name, str(error))


def _read_path(path: Path, options: ImportOptions) -> list[Sheet]:
    try:
        sheets = _read_folder(path, options) if path.is_dir() else _read_file(path, options)
    except OSError as error:
        return [_unopened(path, error)]
    if any(sheet.table or sheet.problems for sheet in sheets):
        return sheets
    found = listed(name[:40] for sheet in sheets for name in sheet.header if name)
    message = (
        f"No table here has any of our columns{found and f', only {found}'}. `pkreg template` "
        "shows ours; map yours as in --column observed=CONC. A NONMEM table needs its column "
        "names: leave out NOHEADER."
    )
    return [*(sheet for sheet in sheets if sheet.name != path.name), refused(path.name, message)]


def _read_folder(folder: Path, options: ImportOptions) -> list[Sheet]:
    sheets = []
    for path in sorted(folder.iterdir()):
        reason = _why_no_table(path)
        sheets += [passed_over(path.name, reason)] if reason else _read_file(path, options)
    model_files = {
        folder / file
        for sheet in sheets
        if sheet.table is MODELS
        for files in sheet.frame["file"]
        for file in files
    }
    return [
        passed_over(sheet.name, "a model's file") if sheet.path in model_files else sheet
        for sheet in sheets
    ]


def _why_no_table(path: Path) -> str | None:
    name = path.name.lower()
    if name.startswith((".", "~$")):
        return "a hidden or temporary file"
    if path.is_dir():
        return "a folder; name it to import it"
    # NONMEM tables go by names such as sdtab001 and run1.tab.
    if name.startswith("readme") or not (name.endswith(_TABLES) or "tab" in name):
        return "not a table, by its name"
    return None


def _read_file(path: Path, options: ImportOptions) -> list[Sheet]:
    _log.info("Reading %s", path.name)
    try:
        content = _content(path)
        digest = sha256(content)
        grids = dict(_grids(path, content, options))
    except InvalidValue as error:
        return [replace(refused(path.name, str(error)), path=path)]
    except OSError as error:
        return [_unopened(path, error)]
    del content
    sheets = (_read_grid(name, grid, options) for name, grid in grids.items())
    return [replace(sheet, path=path, sha256=digest) for sheet in sheets]


def _content(path: Path) -> bytes:
    limits.within(limits.FILE_BYTES, path.stat().st_size, "bytes")
    if not path.is_file():
        raise InvalidValue("This is not a regular file. Save its content to one.")
    return path.read_bytes()


def _unopened(path: Path, error: OSError) -> Sheet:
    return refused(str(path), f"This cannot be opened: {error.strerror}. Check the path.")


def _grids(path: Path, content: bytes, options: ImportOptions) -> Iterator[tuple[str, Grid | None]]:
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise InvalidValue(f"{suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in _WORKBOOKS:
        for title, grid in workbook_grids(content, options).items():
            yield f"{path.name}, sheet {title}", grid
    elif suffix == ".parquet":
        yield path.name, parquet_grid(content, path.stem)
    elif suffix == ".xpt":
        yield path.name, sas_grid(content, path.stem)
    else:
        yield path.name, text_grid(content, path.stem, options)


def _read_grid(name: str, grid: Grid | None, options: ImportOptions) -> Sheet:
    if grid is None:
        return passed_over(name, "a hidden sheet")
    try:
        if table := recognise(grid.title, grid.header, options):
            return tidy(name, grid, table, options)
    except InvalidValue as error:
        return refused(name, str(error))
    found = listed(each[:40] for each in grid.header if each)
    reason = f"none of its columns ({found}) is ours" if found else "it is empty"
    return replace(passed_over(name, reason), header=tuple(grid.header))


def _columns_named(options: ImportOptions) -> list[tuple[str, str]]:
    mapped = [("--column", theirs) for theirs in mappings(options).values() if theirs]
    return mapped + [("--where", name) for name, _, _ in conditions(options)]


def _with_unmatched(sheets: list[Sheet], named: list[tuple[str, str]]) -> list[Sheet]:
    """An option may be meant for one table of several, but not for none."""
    tables = [sheet for sheet in sheets if sheet.table]
    if not tables:
        return sheets
    first, header = tables[0], [name for sheet in tables for name in sheet.header]
    unmatched = (
        Problem(no_such_column(option, name, header), first.name)
        for option, name in named
        if find(header, name) is None
    )
    problems = tuple(dict.fromkeys((*first.problems, *unmatched)))
    return [replace(first, problems=problems) if sheet is first else sheet for sheet in sheets]
