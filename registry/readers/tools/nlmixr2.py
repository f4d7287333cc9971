"""nlmixr2, which replaces a censored DV with a simulated one and keeps the limit apart."""

import pandas as pd

from registry.domain.names import fold
from registry.readers.header import find
from registry.readers.rows import Rows

NAME = "nlmixr2"


def wrote(header: list[str]) -> bool:
    has_own_column = find(header, "nlmixrLlikObs", "dosenum", "upperLim") is not None
    return has_own_column or any(fold(name).startswith("eta.") for name in header)


def limits(rows: Rows) -> pd.Series:
    """The top of each censored sample's range. Other rows may have Inf there, which is no fault."""
    return rows.item("upperLim", strictly=False)
