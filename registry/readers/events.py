"""Which rows of a tool's table are samples, and what its habits could hide."""

from collections.abc import Collection
from shlex import quote

import numpy as np
import pandas as pd

from registry.domain.imports import ImportOptions
from registry.domain.words import listed
from registry.readers.cells import SCIENTIFIC, comparable, shown
from registry.readers.delimited import NONMEM, SPACED
from registry.readers.header import key
from registry.readers.layout import Layout
from registry.readers.rows import Rows, mapped
from registry.readers.selection import conditions

_RESIDUALS = ("res", "wres", "cwres")
_KINDS_OF_SAMPLE = ("cmt", "dvid", "ytype", "analyte", "drug", "compound", "matrix", "study")
_EXCLUSIONS = ("exclude", "excluded", "excl", "ignore", "omit", "outlier")
_UNMARKED = {"", "0", "n", "no", "none", "f", "false"}


def keep_samples(rows: Rows, layout: Layout, observed: pd.Series, flagged: pd.Series) -> None:
    """Set aside doses and the other records that NONMEM's data items mark as not observed."""
    evid, mdv = rows.item("evid"), rows.item("mdv")
    rows.set_aside((evid > 0) & ~evid.isin([2, 3, 9]), "a dose")
    rows.set_aside(evid > 0, "another event (EVID)")
    if evid.isna().all() and (amount := rows.find("amt")) is not None:
        dosed = rows.numbers(amount).values > 0
        no_value = (observed.fillna(0) == 0) & ~flagged
        rows.set_aside(dosed & (no_value | (mdv > 0) | (rows.grid.format == NONMEM)), "a dose")
    rows.set_aside((mdv > 0) & flagged, "MDV = 1, and below the limit")
    rows.set_aside(mdv > 0, "MDV = 1")
    if layout.tool != NONMEM or mdv.notna().any():
        return
    zero = ((observed == 0) & ~flagged).reindex(rows.index)
    if evid.notna().any():
        # Here only a residual can tell MDV = 1 from a measured zero.
        rows.set_aside(zero & (rows.item("res") == 0) & (rows.item("pred") != 0), "DV and RES = 0")
    elif rows.find("res") is not None:
        rows.set_aside(zero & (rows.item("res") == 0), "DV and RES = 0: a dose or no sample")
    else:
        rows.set_aside(zero, "DV = 0, with no EVID or MDV: a dose or no sample")


def check_residuals(rows: Rows, layout: Layout, observed: pd.Series, flagged: pd.Series) -> None:
    """NONMEM writes no residual for a record that is not an ordinary observation."""
    pred, reads_pred = rows.item("pred"), rows.find("pred") in layout.predictions.values()
    probability = pred.between(0, 1) & (reads_pred and "predicted" not in layout.mapped)
    name = next((name for name in _RESIDUALS if rows.find(name) is not None), None)
    if name is None:
        if flagged.any() and probability[flagged].all():
            rows.notes.append("PRED is taken as a prediction on censored rows; under M3 it is not.")
        return
    zero = rows.item(name) == 0
    unscored = zero & ~np.isclose(observed, pred, rtol=1e-3, atol=0) & (not zero.all())
    has_mdv = rows.find("mdv") is not None
    rows.reject(
        unscored & probability & (flagged | has_mdv),
        name.upper(),
        "With no residual here, PRED may be a likelihood (M3). Name the column that holds the "
        "prediction, as in --column predicted=PREDV --prediction population.",
    )
    rows.reject(
        unscored & ~flagged & (not has_mdv),
        name.upper(),
        "With no residual, this may be a dose, MDV = 1 or a censored sample. Add MDV to the "
        f"table, or choose the samples with --where, as in --where '{name.upper()}!=0'.",
    )


def check_ids(rows: Rows, layout: Layout, participant: pd.Series) -> None:
    """To NONMEM an ID that comes back after another one is a new individual."""
    if "participant" not in rows.columns or "participant" in layout.mapped or rows.index.empty:
        return
    first = shown(rows.cells[rows.columns["participant"]].iloc[0])
    if rows.grid.format not in (NONMEM, SPACED) and not SCIENTIFIC.fullmatch(first):
        return  # Not as NONMEM wrote it, so it may have been sorted since.
    starts = participant[participant.cat.codes.diff() != 0].dropna()
    rows.reject(
        starts.duplicated(),
        "participant",
        "This ID comes back after other IDs, so it may be another person. Select one part with "
        "--where; or, if it is the same person, say so with --column participant=ID.",
    )


def check_exclusions(rows: Rows, options: ImportOptions) -> None:
    """Rows that their author has marked as not to be used, as C does in a NONMEM data set."""
    for position, name in _open_questions(rows, options, (*_EXCLUSIONS, "c")):
        marks = set(mapped(rows.cells[position], comparable))
        if marks := marks & {"c"} if key(name) == "c" else marks - _UNMARKED:
            condition = quote(f"{name}!={'|'.join(sorted(marks))}")
            advice = f"Say which to keep, as in --where {condition}."
            rows.refuse(f"This seems to mark rows to leave out. {advice}", name)


def check_one_kind(rows: Rows, frame: pd.DataFrame, options: ImportOptions) -> None:
    """Plasma and urine, parent and metabolite, or two studies must not be taken for one series."""
    for position, theirs in _open_questions(rows, options, _KINDS_OF_SAMPLE):
        rows.consulted.add(position)
        kinds = mapped(rows.cells[position], comparable).replace("", None)
        sets = [frame[column].cat.codes for column in ("model", "study", "endpoint")]
        if (kinds.groupby(sets).nunique() > 1).any():
            found = kinds.dropna().unique().tolist()
            rows.refuse(
                f"The samples are of several kinds ({listed(found)}). Choose one, as in "
                f"--where {theirs}={found[0]}; or several, split by |, if they are alike.",
                theirs,
            )


def _open_questions(
    rows: Rows, options: ImportOptions, names: Collection[str]
) -> list[tuple[int, str]]:
    """The position and name of each such column that is neither read nor settled by `--where`."""
    unsettled = set(names) - {key(name) for name, _, _ in conditions(options)}
    unread = (each for each in enumerate(rows.grid.header) if each[0] not in rows.columns.values())
    return [(position, name) for position, name in unread if key(name) in unsettled]
