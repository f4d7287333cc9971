"""Importing a folder that another registry exported."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from registry.domain.catalogue import Catalogue
from registry.domain.errors import RegistryError
from registry.domain.names import fold
from registry.domain.tables import ESTIMATES, MODELS, STUDIES
from registry.maintenance.folder import manifest
from registry.readers import Sheet
from registry.store import records
from registry.store.database import Connection


def is_copy(path: Path) -> bool:
    return manifest(path).get("kind") == "copy"


def refuse_copies(paths: Iterable[Path]) -> None:
    for path in paths:
        if is_copy(path):
            raise RegistryError(
                f"{path} is a copy of a whole registry, with its history. It loads only whole, "
                f"with no options, where nothing is registered yet: pkreg --db NEW restore {path}"
            )


def without_held(connection: Connection, sheets: list[Sheet]) -> Iterator[Sheet]:
    """A site describes a model, and studies other than its own, only so that its figures can land.

    Where this registry has them already, its own description stands.
    """
    folders = {each.path.parent for each in sheets if each.path}
    sites = {each for each in folders if manifest(each).get("kind") == "summaries"}
    catalogue = records.catalogue(connection, ()) if sites else Catalogue(())
    for sheet in sheets:
        if sheet.path and sheet.path.parent in sites and sheet.table in (MODELS, STUDIES):
            reporting = {
                fold(study)
                for each in sheets
                if each.table is ESTIMATES and each.path and each.path.parent == sheet.path.parent
                for study in each.frame["study"].dropna()
            }
            held = [
                row
                for row, values in sheet.records()
                if (
                    _has_model(catalogue, values)
                    if sheet.table is MODELS
                    else _has_study(catalogue, values, reporting)
                )
            ]
            sheet = _without(sheet, held) if held else sheet
        yield sheet


def _has_model(catalogue: Catalogue, values: dict[str, Any]) -> bool:
    """Each estimate checks the content. What the site knows of its development must not be lost."""
    if not (model := catalogue.models.get(values.get("name", ""))):
        return False
    ours = {model.analyte, model.parent or "", *model.developed_on}
    theirs = {values.get("analyte"), values.get("parent"), *values.get("developed_on", ())}
    return {fold(each) for each in theirs if each} <= set(map(fold, ours))


def _has_study(catalogue: Catalogue, values: dict[str, Any], reporting: set[str]) -> bool:
    study = catalogue.studies.get(values.get("name", ""))
    return study is not None and study.key not in reporting


def _without(sheet: Sheet, rows: list[int]) -> Sheet:
    account = replace(
        sheet.account,
        rows_used=sheet.account.rows_used - len(rows),
        set_aside=sheet.account.set_aside | {"registered here already": len(rows)},
    )
    return replace(sheet, account=account, frame=sheet.frame.drop(index=rows))
