"""Columns, paragraphs and a forest plot, in characters."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log
from typing import Any

from registry.domain.cells import cell

WIDTH = 100
_WIDEST_CELL = 70
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def page(*blocks: Iterable[str]) -> str:
    """Blocks of lines, set apart. Users' text cannot carry an escape code to the terminal."""
    text = "\n\n".join(filter(None, ("\n".join(block) for block in blocks)))
    return _CONTROLS.sub(" ", text)


def table(rows: Sequence[Sequence[str]], align: str, indent: int = 2) -> list[str]:
    """`align` holds < or > for each column. An empty row is a blank line."""
    widths = [max((len(row[i]) for row in rows if row), default=0) for i in range(len(align))]
    lines = (
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, align, widths, strict=False))
        for row in rows
    )
    return [(" " * indent + line).rstrip() for line in lines]


def paragraph(text: str, first: str = "  ") -> list[str]:
    """Wrapped, with later lines set in as far as the first."""
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def section(heading: str, sentences: Sequence[str]) -> Iterator[str]:
    if sentences:
        yield heading
        for sentence in sentences:
            yield from paragraph(sentence, "  - ")


@dataclass(frozen=True)
class Axis:
    """Draws intervals on one scale, with a bar at the ideal value."""

    low: float
    high: float
    ideal: float | None
    is_log: bool
    width: int = 33

    @classmethod
    def around(cls, values: Iterable[float | None], ideal: float, is_log: bool) -> "Axis":
        shown = [v for v in (*values, ideal) if v is not None and (v > 0 or not is_log)] or [1.0]
        return cls(min(shown), max(shown), ideal if ideal in shown else None, is_log)

    def draw(
        self, estimate: float | None, lower: float | None, upper: float | None, marks: str
    ) -> str:
        """`marks` are the characters of the line and of the estimate."""
        cells = [" "] * self.width
        if lower is not None and upper is not None:
            first, last = self._cell(lower), self._cell(upper)
            cells[first : last + 1] = marks[0] * (last + 1 - first)
            cells[0] = "<" if lower < self.low else cells[0]
            cells[-1] = ">" if upper > self.high else cells[-1]
        if self.ideal is not None:
            place = self._cell(self.ideal)
            cells[place] = "│" if cells[place] == " " else "┼"
        if estimate is not None:
            cells[self._cell(estimate)] = marks[1]
        return "".join(cells)

    def _cell(self, value: float) -> int:
        scale = log if self.is_log else float
        low, at, high = map(scale, (self.low, min(max(value, self.low), self.high), self.high))
        return (
            round((at - low) / (high - low) * (self.width - 1)) if high > low else self.width // 2
        )


def listing(columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> str:
    """Columns that are empty throughout are left off."""
    cells = {name: [_shortened(cell(row[name])) for row in rows] for name in columns}
    shown = [name for name in columns if any(cells[name])]
    align = "".join(
        ">" if any(type(row[n]) in (int, float) for row in rows) else "<" for n in shown
    )
    return page(
        table([shown, *zip(*(cells[name] for name in shown), strict=True)], align, indent=0)
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 1]}…"
