"""Monolix, whose predictions table names the observation as the modeller did."""

import re

import numpy as np
import pandas as pd

from registry.domain.errors import InvalidValue
from registry.readers.header import key
from registry.readers.rows import Rows, for_cells

NAME = "Monolix"
_PREDICTIONS = ("poppred", "indivpred", "indpred")


def wrote(header: list[str]) -> bool:
    return any(key(name).startswith(_PREDICTIONS) for name in header)


def columns(header: list[str]) -> dict[str, int]:
    """The positions of occasion and observed, which stand before and after time."""
    keys = [key(name) for name in header]
    first = next(at for at, name in enumerate(keys) if name.startswith(_PREDICTIONS))
    if keys[0] != "id" or "time" not in keys[:first]:
        return {}
    time = keys.index("time")
    after = [at for at in range(time + 1, first) if not re.match("occ|cens|.*simblq", keys[at])]
    if [keys[at] for at in after] == ["pop"]:
        advice = "Import Monolix's predictions.txt instead."
        raise InvalidValue(f"These are the curves of a chart, with no observations. {advice}")
    found = {"observed": after[0]} if len(after) == 1 else {}
    return found | ({"occasion": 1} if time == 2 else {})


def split_occasions(rows: Rows, frame: pd.DataFrame) -> None:
    """Read 1053#1 as participant 1053 on occasion 1."""
    ids = frame["participant"]
    frame["participant"] = for_cells(ids, lambda text: text and text.partition("#")[0], "category")
    if "occasion" not in rows.columns:
        occasions = for_cells(ids, lambda text: (text or "").partition("#")[2] or None, "category")
        frame["occasion"] = occasions


def censor_at_limit(rows: Rows, frame: pd.DataFrame) -> None:
    """Monolix writes the limit as the value of a censored sample, and does not mark it."""
    if "blq" in rows.columns:
        return
    at_limit = np.isclose(frame["observed"], frame["lloq"], rtol=1e-4, atol=0)
    frame["blq"] |= at_limit
    frame["observed"] = frame["observed"].mask(at_limit)
    if frame["lloq"].isna().all():
        rows.notes.append("Monolix does not mark censored samples here. If any are, give --lloq.")
