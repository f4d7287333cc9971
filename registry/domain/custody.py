"""What verifying, copying and purging say that they did."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from registry.domain.described import Described

ExportKind = Literal["copy", "summaries", "synthesis"]


@dataclass(frozen=True)
class Fault:
    table: str
    id: int | None
    """Of the entry, record or result, where the fault can be narrowed to one."""
    problem: str

    def __str__(self) -> str:
        return f"{self.table}{'' if self.id is None else f' {self.id}'}: {self.problem}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Described):
    head: str | None = None
    entries: int = 0
    records: int = 0
    results: int = 0
    replayed: int = 0
    not_replayable: int = 0
    """Results on purged rows or from another version of the methods; their hashes are checked."""
    faults: tuple[Fault, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ok": self.ok}


@dataclass(frozen=True, kw_only=True, repr=False)
class Purge(Described):
    study: str
    sets: int
    samples: int
    rows_remain: bool
    """Whether the deleted rows may still be in the database's files. A note says what to do."""
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Export(Described):
    path: str
    kind: ExportKind
    head: str
    with_rows: bool
    files: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Restoration(Described):
    database: str
    head: str
    entries: int
    purged_sets: int
    """Those whose rows the copy left out."""
