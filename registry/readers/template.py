"""Empty tables to fill in, drawn from the declarations of their columns."""

import io
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from registry.domain.columns import Column
from registry.domain.errors import RegistryError
from registry.domain.records import FORECAST, INDIVIDUAL, POPULATION
from registry.domain.tables import TABLES

Choices = Mapping[str, Sequence[str]]

_LAST_ROW = 1_048_575
_PREDICTIONS = {
    "prediction": (POPULATION, INDIVIDUAL, FORECAST, "forecast-1", "forecast-2", "forecast-3")
}


def write_template(path: str | PathLike[str], choices: Choices | None = None) -> None:
    """Write a workbook if the path ends in .xlsx, else a folder of CSV files.

    `choices` adds drop-down lists by column name, such as the registered models.
    """
    path = Path(path)
    try:
        if path.suffix.lower() == ".xlsx":
            content = _workbook({**_PREDICTIONS, **(choices or {})})
            with path.open("xb") as file:
                file.write(content)
        else:
            _write_folder(path)
    except FileExistsError:
        raise RegistryError(f"{path} exists already. Choose another name.") from None
    except OSError as error:
        raise RegistryError(f"{path} cannot be written: {error.strerror}.") from None


def _guide(column: Column) -> str:
    parts = [
        "Required." if column.required else "",
        column.help,
        f"One of: {', '.join(column.choices)}." if column.choices else "",
        "Separate several with |." if column.many else "",
        f"Default: {column.default}." if column.default else "",
    ]
    return " ".join(filter(None, parts))


def _write_folder(folder: Path) -> None:
    if folder.is_dir() and any(folder.iterdir()):
        raise FileExistsError
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["Fill in the tables that you need, then import this folder with `pkreg import`."]
    for table in TABLES.values():
        header = ",".join(column.name for column in table.columns)
        (folder / f"{table.name}.csv").write_text(f"{header}\n", encoding="utf-8")
        lines += ["", f"{table.name}.csv"]
        lines += [f"  {column.name}: {_guide(column)}" for column in table.columns]
    (folder / "README.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _workbook(choices: Choices) -> bytes:
    import xlsxwriter  # type: ignore[import-untyped]

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        guide = book.add_worksheet("help")
        sheets = {name: book.add_worksheet(name) for name in TABLES}
        lists = _write_lists(book.add_worksheet("lists"), choices)
        bold = book.add_format({"bold": True, "bottom": 1})
        needed = book.add_format({"bold": True, "bottom": 1, "bg_color": "#DDEBF7"})
        # As text, an ID keeps its leading zeros and 1-2 does not become a date.
        text = book.add_format({"num_format": "@"})
        guide.set_column(0, 0, 30)
        guide.set_column(1, 1, 140)
        guide.write_row(0, 0, ["Sheet and column", "What goes there"], bold)
        line = 1
        for name, sheet in sheets.items():
            sheet.freeze_panes(1, 0)
            for at, column in enumerate(TABLES[name].columns):
                sheet.set_column(at, at, 16, text if column.type is str or column.many else None)
                sheet.write_string(0, at, column.name, needed if column.required else bold)
                sheet.data_validation(1, at, _LAST_ROW, at, _validation(column, lists))
                guide.write_row(line, 0, [f"{name}: {column.name}", _guide(column)])
                line += 1
    return content.getvalue()


def _write_lists(sheet: Any, choices: Choices) -> dict[str, str]:
    """Put long lists on a hidden sheet, and give the range of each."""
    from xlsxwriter.utility import xl_range_abs  # type: ignore[import-untyped]

    sheet.hide()
    ranges = {}
    for at, (name, values) in enumerate(choices.items()):
        for row, value in enumerate(values):
            sheet.write_string(row, at, value)
        if values:
            ranges[name] = f"=lists!{xl_range_abs(0, at, len(values) - 1, at)}"
    return ranges


def _validation(column: Column, lists: Mapping[str, str]) -> dict[str, Any]:
    prompt = {"input_title": column.name, "input_message": _guide(column)[:255]}
    if column.choices:
        return prompt | {"validate": "list", "source": list(column.choices)}
    if column.type is bool:
        return prompt | {"validate": "list", "source": ["yes", "no"]}
    if column.name in lists:
        # The same workbook may define a new one, so the list only offers.
        return prompt | {"validate": "list", "source": lists[column.name], "show_error": False}
    return prompt | {"validate": "any"}
