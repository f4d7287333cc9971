"""The participants' rows. They travel as one array per column, since a set can hold millions."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from registry.domain.hashing import digest, sha256
from registry.store.database import bulk_insert, bulk_select
from registry.store.schema import sample

log = logging.getLogger(__name__)

Columns = dict[str, NDArray[Any]]
"""A missing text is None, and a missing number NaN."""

PLACE = {"source_id": int, "source_row": int}
_TYPES = {sa.Text: object, sa.Double: float, sa.Boolean: bool}
VALUES = {c.name: _TYPES[type(c.type)] for c in sample.c if c.name not in ("set_id", *PLACE)}
_ALWAYS_HASHED = (
    *("participant", "occasion", "time", "observed", "predicted"),
    *("lloq", "lower", "upper", "npde", "blq"),
)
_CHUNK = 50_000


def content_hash(samples: Columns) -> str:
    """SHA-256 of the values, whatever the order of the rows.

    A column that format 0001 lacked counts only where it is filled, so older hashes hold.
    """
    later = [name for name in VALUES if name not in _ALWAYS_HASHED and _has_values(samples[name])]
    names = (*_ALWAYS_HASHED, *later)
    coded = {name: coded_texts(samples[name]) for name in names if VALUES[name] is object}
    table = np.column_stack([coded[n][0] if n in coded else samples[n] for n in names]) + 0.0
    # No value is infinite, so infinity can stand for NaN, which has many bit patterns.
    table[np.isnan(table)] = np.inf
    rows = table.astype(">f8", order="C").view(f"V{8 * len(names)}").ravel()
    rows.sort()
    return digest([[labels for _, labels in coded.values()], sha256(rows.tobytes()), *later])


def coded_texts(texts: NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Each text's place among the sorted labels, or −1; so no code depends on the rows' order."""
    values = texts.tolist()
    labels = sorted(set(values) - {None})
    places = {None: -1} | {label: place for place, label in enumerate(labels)}
    return np.fromiter(map(places.__getitem__, values), np.intp, len(values)), labels


def concatenate(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def append(connection: sa.Connection, sets: Mapping[int, Columns]) -> None:
    names = [n for n in PLACE | VALUES if any(_has_values(paired[n]) for paired in sets.values())]

    def rows() -> Iterator[tuple[Any, ...]]:
        done = 0
        for set_id, samples in sets.items():
            for start in range(0, len(samples["predicted"]), _CHUNK):
                columns = [_plain(samples[name][start : start + _CHUNK]) for name in names]
                log.info("Stored %s rows", f"{done:,}")
                done += len(columns[0])
                yield from zip([set_id] * len(columns[0]), *columns, strict=True)

    if sets:
        bulk_insert(connection, sample, ["set_id", *names], rows())


def load(connection: sa.Connection, set_id: int) -> Columns:
    """One set's samples, in the order of their files."""
    types = PLACE | VALUES
    query = sa.select(*sample.c[tuple(types)]).where(sample.c.set_id == set_id)
    parts = [{name: np.empty(0, kind) for name, kind in types.items()}]
    for rows in bulk_select(connection, query, _CHUNK):
        columns = zip(types.items(), zip(*rows, strict=True), strict=True)
        parts.append({name: np.array(values, kind) for (name, kind), values in columns})
    samples = concatenate(parts)
    order = np.lexsort((samples["source_row"], samples["source_id"]))
    return {name: values[order] for name, values in samples.items()}


def _has_values(column: NDArray[Any]) -> bool:
    if column.dtype == float:
        return not np.isnan(column).all()
    return column.dtype != object or column.tolist().count(None) < len(column)


def _plain(column: NDArray[Any]) -> list[Any]:
    if column.dtype == bool:
        column = column.astype(int)  # which SQLite's driver binds several times faster
    elif column.dtype == float and (is_missing := np.isnan(column)).any():
        column = np.where(is_missing, np.array(None), column)
    return list(column.tolist())
