"""Sizes far above real use, beyond which an import is refused before the work begins."""

from registry.domain.errors import InvalidValue

FILE_BYTES = 1_000_000_000
UNPACKED_BYTES = 1_000_000_000
ROWS = 20_000_000
CELLS = 250_000_000
WORKSHEET_CELLS = 25_000_000
COLUMNS = 2_000
NAME_LENGTH = 200
TEXT_LENGTH = 100_000


def within(limit: int, count: int, what: str) -> None:
    if count > limit:
        advice = "Split it, or remove what is not needed."
        raise InvalidValue(f"This has {count:,} {what}; the limit is {limit:,}. {advice}")


def check_shape(rows: int, columns: int) -> None:
    within(ROWS, rows, "rows")
    within(COLUMNS, columns, "columns")
    within(CELLS, rows * columns, "cells")


def check_unpacked(size: int) -> None:
    within(UNPACKED_BYTES, size, "bytes when unpacked")
