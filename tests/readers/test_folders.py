import hashlib
import re
import zipfile

import pytest

from registry.domain.errors import RegistryError
from registry.domain.imports import ImportOptions
from registry.domain.tables import TABLES
from registry.readers import read, write_template
from registry.readers.formats.raw import LIMITS
from tests.readers.outcomes import said, values
from tests.shared_data import shared


def test_real_studies_import_as_they_are():
    sheets = read([shared("propofol")])
    assert [(s.table.name, len(s.frame), s.problems) for s in sheets] == [
        ("models", 2, ()),
        ("predictions", 7177, ()),
        ("predictions", 7177, ()),
        ("studies", 14, ()),
    ]
    assert sheets[1].frame.groupby(["study", "participant"]).ngroups == 378


def test_a_folder_accounts_for_every_file(tmp_path):
    files = {
        "models.csv": "name,analyte,file\nm,x,run1.mod|code.txt\n",
        "run1.mod": "$INPUT ID TIME DV\n",
        "code.txt": "name,value\nCL,5\n",
        "README.md": "model study unit\n",
        "~$book.xlsx": "",
        ".DS_Store": "",
        "doses.csv": "drug,mg\na,1\n",
        "unclear.csv": "name,size\na,1\n",
        "old.xls": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    sheets = {sheet.name: sheet for sheet in read([tmp_path])}
    assert sheets.keys() == files.keys()
    assert {name for name, sheet in sheets.items() if sheet.problems} == {"unclear.csv", "old.xls"}
    passed = {name for name, sheet in sheets.items() if "Passed over" in str(sheet.account.notes)}
    assert passed == files.keys() - {"models.csv", "unclear.csv", "old.xls"}
    assert sheets["models.csv"].sha256 == hashlib.sha256(files["models.csv"].encode()).hexdigest()


def test_options_reach_only_the_tables_they_are_meant_for(tmp_path):
    (tmp_path / "models.csv").write_text("name,analyte,unit\nm,x,ng/mL\n")
    (tmp_path / "sdtab1").write_text("ID DV PRED CMT\n1 2 3 1\n1 4 5 2\n")
    options = ImportOptions(model="m", study="s", unit="mg/L", where=("CMT=1",))
    models, samples = read([tmp_path], options)
    assert (values(models, "unit"), values(samples, "unit")) == (["ng/mL"], ["mg/L"])
    assert "no such column" in said(read([tmp_path / "models.csv"], options)[0])


def test_a_path_with_nothing_to_import_is_a_problem(tmp_path, read_text):
    assert "No table" in said(read([tmp_path])[0])
    assert "cannot be opened" in said(read([tmp_path / "absent.csv"])[0])
    assert "No table" in said(read_text("doses.csv", "drug,mg\na,1\n"))
    assert "empty" in said(read_text("estimates.csv", ""))
    assert "Line 2 holds a NUL" in said(read_text("studies.csv", "name,matrix\nab\0c,serum\n"))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "predictions.csv").open("wb") as file:
        file.truncate(LIMITS["bytes"] + 1)
    assert "the limit is 1,000,000,000" in said(read([tmp_path])[0])


def test_too_many_rows_or_columns(tmp_path, read_text):
    (tmp_path / "long.csv").write_text("name\n" + "a\n" * LIMITS["rows"])
    assert "rows; the limit" in said(read([tmp_path / "long.csv"])[0])
    assert "columns; the limit" in said(read_text("studies.csv", "name" + ",a" * LIMITS["columns"]))


def test_a_workbook_is_measured_before_it_is_unpacked(workbook, monkeypatch):
    far = workbook({"studies": [["name"]]}, lambda book: book.worksheets()[0].write("ZZ999999", 1))
    assert "cells; the limit" in said(read([far])[0])
    monkeypatch.setitem(LIMITS, "bytes", far.stat().st_size)
    assert "bytes; the limit" in said(read([far])[0])


@pytest.mark.parametrize("name", ["tables.xlsx", "tables"])
def test_an_untouched_template_is_nothing_and_is_never_overwritten(tmp_path, name):
    write_template(tmp_path / name, {"model": ["a"], "study": []})
    sheets = read([tmp_path / name])
    assert {sheet.table.name for sheet in sheets if sheet.table} == TABLES.keys()
    assert all(sheet.frame.empty and not sheet.problems for sheet in sheets)
    with pytest.raises(RegistryError, match="exists already"):
        write_template(tmp_path / name)


def test_a_filled_workbook_imports_and_offers_lists_and_help(tmp_path):
    write_template(tmp_path / "empty.xlsx", {"study": ["north", "=south"]})
    row = "".join(
        f'<c r="{column}2" t="inlineStr"><is><t>{text}</t></is></c>'
        for column, text in zip("ABC", ("north", "007", "overlap"), strict=True)
    )
    with (
        zipfile.ZipFile(tmp_path / "empty.xlsx") as empty,
        zipfile.ZipFile(tmp_path / "filled.xlsx", "w") as filled,
    ):
        for name in empty.namelist():
            xml = empty.read(name).decode()
            if 'promptTitle="other"' in xml:
                links = xml
                xml = xml.replace("</sheetData>", f'<row r="2">{row}</row></sheetData>')
            filled.writestr(name, xml)
    (sheet,) = (sheet for sheet in read([tmp_path / "filled.xlsx"]) if len(sheet.frame))
    assert list(sheet.records()) == [(2, {"study": "north", "other": "007", "kind": "overlap"})]
    assert re.findall("<formula1>(.*?)<", links)[0] == "lists!$B$1:$B$2"
    assert "same,subset,overlap" in links
    assert links.count(" prompt=") == len(TABLES["links"].columns)
