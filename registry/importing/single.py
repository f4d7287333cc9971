"""One record, given by its values rather than in a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from registry.domain.names import fold
from registry.domain.tables import TABLES
from registry.readers import Sheet, read_frame
from registry.store import records
from registry.store.database import Connection


def sheet_of_one(
    connection: Connection, table: str, values: Mapping[str, Any], supersede: bool
) -> Sheet:
    if supersede and "name" in values and (known := TABLES.get(table)):
        # A correction need not repeat even the required columns.
        last = records.last_versions(connection, known.row.KIND).get(fold(values["name"]))
        if last and (current := records.find(connection, last.id)):
            required = {c.name: getattr(current, c.name) for c in known.columns if c.required}
            values = {**required, **values}
    sheet = read_frame(table, pd.DataFrame([values], dtype=object))
    return replace(sheet, account=replace(sheet.account, file="entered directly"))
