"""What a job says that it did."""

from dataclasses import asdict, dataclass
from typing import Any

from registry.domain.analysis import Analysis
from registry.domain.described import Described
from registry.domain.imports import Account


@dataclass(frozen=True, kw_only=True, repr=False)
class Registration(Described):
    """The number of records of each kind that an import added, replaced or already had."""

    added: dict[str, int]
    superseded: dict[str, int]
    retracted: dict[str, int]
    """Those that a site's summaries withdrew."""
    unchanged: dict[str, int]
    files: tuple[Account, ...]
    warnings: tuple[str, ...]
    dry_run: bool

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Headline:
    """The little of a synthesis by which its movements are told."""

    id: int
    status: str
    unit: str | None
    k: int
    estimate: float | None
    ci_lower: float | None
    ci_upper: float | None
    verdict: str | None
    studies: tuple[str, ...]
    rules: tuple[str, ...]
    """Those that refuse it."""


@dataclass(frozen=True, kw_only=True)
class Movement(Headline):
    """A synthesis beside the one that it replaced. The `_before` fields of a new one are None."""

    label: str
    model: str
    metric: str | None
    prediction: str
    endpoint: str
    plan: str | None
    status_before: str | None
    unit_before: str | None
    estimate_before: float | None
    verdict_before: str | None
    studies_added: tuple[str, ...]
    studies_removed: tuple[str, ...]
    at: str | None = None
    """In a history, when it became the current result."""

    @classmethod
    def of(cls, analysis: Analysis, before: Headline | None, now: Headline) -> "Movement":
        subject = ("label", "model", "metric", "prediction", "endpoint", "plan")
        compared = ("status", "unit", "estimate", "verdict")
        earlier = set(before.studies if before else ())
        values = vars(now) | {name: getattr(analysis, name) for name in subject}
        values |= {f"{name}_before": getattr(before, name, None) for name in compared}
        return cls(
            **values,
            studies_added=tuple(sorted(set(now.studies) - earlier)),
            studies_removed=tuple(sorted(earlier - set(now.studies))),
        )


@dataclass(frozen=True, kw_only=True)
class Failure:
    analysis: str
    cause: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Sync(Described):
    """`computed`, `refused` and `unchanged` count syntheses; `failed`, analyses of any kind."""

    run: int
    computed: int = 0
    refused: int = 0
    unchanged: int = 0
    failed: int = 0
    evaluations: int = 0
    calibrations: int = 0
    changes: tuple[Movement, ...] = ()
    failures: tuple[Failure, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
