"""The hashes of the audit chain. They are part of the stored format, and must never change.

Empty cells of an entry, and empty columns, are left out: one added later changes no hash.
"""

import struct
from collections.abc import Iterable, Mapping
from math import nan
from types import NoneType
from typing import Any

import sqlalchemy as sa

from registry.domain.hashing import digest
from registry.store.mapping import Columns

CHUNK = 5000


def entry_hash(entry: Mapping[str, Any]) -> str:
    return digest({name: v for name, v in entry.items() if name != "hash" and v is not None})


def rows_hash(chunks: Iterable[Columns]) -> str:
    """Of one entry's rows in one table: in key order, `CHUNK` at a time, column by column."""
    return digest(list(map(_chunk_hash, chunks)))


class RowsHasher:
    """Gives the `rows_hash` of rows as they are written, without keeping many of them."""

    def __init__(self, table: sa.Table) -> None:
        self._key = [column.name for column in table.primary_key]
        self._waiting: Columns = {column.name: [] for column in table.columns}
        self._chunks: list[str] = []
        self._last_hashed: tuple[Any, ...] = ()

    def add(self, columns: Columns) -> None:
        for name, values in self._waiting.items():
            values += columns[name]
        # Ids are handed out in order, so no later row can come before these. A name could.
        if self._key[0] == "id":
            self._hash_chunks(least=CHUNK)

    def finish(self) -> str:
        self._hash_chunks(least=1)
        return digest(self._chunks)

    def _hash_chunks(self, least: int) -> None:
        columns, size = self._waiting, len(self._waiting[self._key[0]])
        if size < least:
            return
        keys = list(zip(*(columns[name] for name in self._key), strict=True))
        if keys != (ordered := sorted(keys)):
            order = sorted(range(size), key=keys.__getitem__)
            columns = {name: [values[at] for at in order] for name, values in columns.items()}
        assert ordered[0] > self._last_hashed, "a row came too late for its place in the hash"
        for start in range(0, size - least + 1, CHUNK):
            end = min(start + CHUNK, size)
            self._chunks.append(_chunk_hash({name: v[start:end] for name, v in columns.items()}))
        self._waiting = {name: values[end:] for name, values in columns.items()}
        self._last_hashed = ordered[end - 1]


def is_filled(values: list[Any]) -> bool:
    return any(value is not None for value in values)


def _chunk_hash(columns: Columns) -> str:
    return digest({name: _packed(values) for name, values in columns.items() if is_filled(values)})


def _packed(values: list[Any]) -> object:
    """Floats as IEEE 754 bytes: writing out their digits would take most of the time."""
    types = set(map(type, values))
    if not types <= {float, NoneType}:
        return values
    missing = values.count(None) if NoneType in types else 0
    numbers = [nan if value is None else value for value in values] if missing else values
    return missing, struct.pack(f">{len(numbers)}d", *numbers)
