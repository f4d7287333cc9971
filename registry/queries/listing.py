"""The current records and results as rows, or those of an earlier time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from operator import itemgetter
from typing import NamedTuple

import registry.analyses.kinds  # noqa: F401  (each kind of result has a list)
from registry.domain.cells import cell
from registry.domain.errors import InvalidValue
from registry.domain.names import fold, suggestion
from registry.store import lists
from registry.store.database import Database
from registry.store.lists import HISTORY, KEYS, View
from registry.store.mapping import Row

LISTS = lists.names()
KINDS = (*LISTS, HISTORY)
_SHORT = ("studies", "runs")
"""These gain values that no view has, so they are always read whole."""


class Listing(NamedTuple):
    columns: list[str]
    rows: list[Row]


class Page(NamedTuple):
    rows: list[Row]
    matches: list[Row]
    """The rows of all pages, with only some of their columns."""


@dataclass(frozen=True)
class Search:
    """Values are compared here and not in SQL, where each database folds case in its own way."""

    database: Database
    kind: str
    where: Sequence[tuple[str, object]] = ()
    as_of: str | date | None = None
    text: str = ""
    """If given, only rows that hold it in some column."""
    is_newest_first: bool = False

    def whole(self) -> Listing:
        with self._view() as view:
            return self._matching(view, view.columns)

    def page(self, offset: int, limit: int, tallied: Iterable[str] = ()) -> Page:
        """Other pages are read only for their keys, what is asked of them, and `tallied`."""
        needed = {*KEYS, *tallied, *(fold(name) for name, _ in self.where)}
        with self._view() as view:
            is_whole = self.text or self.kind in _SHORT
            names = [name for name in view.columns if is_whole or name in needed]
            matches = self._matching(view, names).rows
            shown = matches[offset : offset + limit]
            if is_whole:
                return Page(shown, matches)
            key = itemgetter(*(name for name in KEYS if name in view.columns))
            full = {key(row): row for row in view.read(view.columns, [row["id"] for row in shown])}
        return Page([full[key(row)] | row for row in shown], matches)

    @contextmanager
    def _view(self) -> Iterator[View]:
        if self.kind not in KINDS:
            raise InvalidValue(f"There is no list '{self.kind}'. Use one of {', '.join(KINDS)}.")
        with self.database.reading() as connection:
            yield View(connection, self.kind, None if self.as_of is None else moment(self.as_of))

    def _matching(self, view: View, names: Sequence[str]) -> Listing:
        columns, found = view.columns, view.read(names)
        if self.kind == "studies":
            columns, found = _with_attributes(columns, found)
        if self.kind == "runs" and found and self._is_running(found[-1]):
            found[-1]["status"] = "running"
        for name, wanted in self.where:
            if not (
                column := next(
                    (heading for heading in columns if fold(heading) == fold(name)), None
                )
            ):
                nearest = suggestion(name, columns)
                raise InvalidValue(f"The list of {self.kind} has no column '{name}'.{nearest}")
            found = [row for row in found if _matches(row[column], str(wanted))]
        if text := fold(self.text):
            found = [row for row in found if text in fold(" ".join(map(cell, row.values())))]
        return Listing(columns, found[::-1] if self.is_newest_first else found)

    def _is_running(self, last_run: Row) -> bool:
        return not (last_run["finished_at"] or self.as_of) and self.database.is_syncing()


def rows(
    database: Database, kind: str, where: Iterable[tuple[str, object]], as_of: str | date | None
) -> Listing:
    return Search(database, kind, list(where), as_of).whole()


def audit_trail(database: Database) -> list[Row]:
    return Search(database, HISTORY).whole().rows


def moment(given: str | date) -> datetime:
    """A date alone means the end of that day, and a time with no zone is UTC, as lists show it."""
    try:
        if isinstance(given, str):
            is_day = len(given.strip()) <= len("2000-01-01")
            given = (date if is_day else datetime).fromisoformat(given.strip())
        stated = given if isinstance(given, datetime) else datetime.combine(given, time.max)
        return stated.astimezone(UTC) if stated.tzinfo else stated.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        advice = "Write it as 2026-03-31 or 2026-03-31T14:00+01:00."
        raise InvalidValue(f"'{given}' is not a date or time. {advice}") from None


def _with_attributes(columns: list[str], studies: list[Row]) -> Listing:
    """An attribute reads like any other column, unless it would hide one."""
    extra = sorted({name for row in studies for name in row["attributes"]} - set(columns))
    widened = [row | {name: row["attributes"].get(name) for name in extra} for row in studies]
    return Listing(columns + extra, widened)


def _matches(value: object, wanted: str) -> bool:
    if isinstance(value, list):
        return any(_matches(item, wanted) for item in value)
    if isinstance(value, bool):
        return fold(wanted) in (("true", "yes", "1") if value else ("false", "no", "0"))
    if isinstance(value, int | float):
        try:
            return value == float(wanted)
        except ValueError:
            return False
    return fold("" if value is None else str(value)) == fold(wanted)
