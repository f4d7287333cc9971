"""NONMEM's data items, which other tools borrow, and what its tables could hide."""

import numpy as np
import pandas as pd

from registry.readers.cells import SCIENTIFIC, shown
from registry.readers.formats import text
from registry.readers.rows import Rows

NAME = "NONMEM"


def is_missing(rows: Rows) -> pd.Series:
    """Where MDV says so. 100 is an observation that the estimation passes over; 101 is none."""
    mdv = rows.item("mdv")
    return (mdv > 0) & (mdv != 100)


def keep_samples(rows: Rows, frame: pd.DataFrame) -> None:
    """Set aside doses and the other records that the data items mark as not observed."""
    evid, missing, flagged = rows.item("evid"), is_missing(rows), frame["blq"]
    rows.set_aside((evid > 0) & ~evid.isin([2, 3, 9]), "a dose")
    rows.set_aside(evid > 0, "another event (EVID)")
    if evid.isna().all() and rows.has("amt"):
        dosed = rows.item("amt", strictly=False) > 0
        no_value = (frame["observed"].fillna(0) == 0) & ~flagged
        rows.set_aside(dosed & (no_value | missing | (rows.raw.format == text.NONMEM)), "a dose")
    rows.set_aside(missing & flagged, "MDV = 1, and below the limit")
    rows.set_aside(missing, "MDV = 1")
    if rows.tool != NAME or rows.item("mdv").notna().any():
        return
    zero = ((frame["observed"] == 0) & ~flagged).reindex(rows.index)
    if evid.notna().any():
        # Here only a residual can tell MDV = 1 from a measured zero.
        rows.set_aside(zero & (rows.item("res") == 0) & (rows.item("pred") != 0), "DV and RES = 0")
    elif rows.has("res"):
        rows.set_aside(zero & (rows.item("res") == 0), "DV and RES = 0: a dose or no sample")
    else:
        rows.set_aside(zero, "DV = 0, with no EVID or MDV: a dose or no sample")


def check_residuals(rows: Rows, frame: pd.DataFrame) -> None:
    """Refuse records with no residual, which NONMEM writes only for an ordinary observation."""
    pred, flagged = rows.item("pred"), frame["blq"]
    probability = pred.between(0, 1) & ("predicted" not in rows.mapped)
    name = next(filter(rows.has, ("RES", "WRES", "CWRES")), None)
    if name is None:
        if flagged.any() and probability[flagged].all():
            rows.notes.append("PRED is taken as a prediction on censored rows; under M3 it is not.")
        return
    zero = rows.item(name) == 0
    unscored = zero & ~np.isclose(frame["observed"], pred, rtol=1e-3, atol=0)
    # One M3 record takes the residuals from all of its subject's records, and so may take them all.
    is_sample = flagged | bool(rows.has("mdv") or zero.all())
    rows.reject(
        unscored & is_sample & probability,
        name,
        "With no residual here, PRED may be a likelihood (M3). Name the column that holds the "
        "prediction, as in --column predicted=PREDV --prediction population, and any that marks "
        "the censored samples, as in --column blq=BQL.",
    )
    rows.reject(
        unscored & ~is_sample,
        name,
        "With no residual, this may be a dose, MDV = 1 or a censored sample. Add MDV to the "
        f"table, or choose the samples with --where, as in --where '{name}!=0'.",
    )


def check_ids(rows: Rows, participant: pd.Series, sites: pd.Series) -> None:
    """Refuse an ID that comes back after another one: to NONMEM it is a new individual."""
    is_settled = "participant" in rows.mapped or rows.options.ids == "across-sites"
    if rows.tool != NAME or is_settled or participant.isna().all():
        return
    first = shown(rows.cells[rows.columns["participant"]].iloc[0])
    if rows.raw.format not in (text.NONMEM, text.SPACED) and not SCIENTIFIC.fullmatch(first):
        return  # Not as NONMEM wrote it, so it may have been sorted since.
    starts = participant[participant.cat.codes.diff() != 0].dropna()
    for row in starts.index[starts.to_frame("id").assign(site=sites).duplicated()][:1]:
        message = (
            "This ID comes back after other IDs, so it may be another person. Select one part with "
            "--where; or, if it is the same person, say so with --column participant=ID."
        )
        rows.refuse(message, rows.theirs("participant"), int(row))
