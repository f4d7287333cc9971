"""The registry, as Python users and the command line call it.

A method imports its job when it runs, so that each loads only the libraries that it needs.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from registry.domain.custody import Export, Purge, Restoration, Verification
from registry.domain.errors import InvalidValue
from registry.domain.imports import ImportOptions
from registry.domain.locations import local_path
from registry.domain.outcomes import Movement, Registration, Sync
from registry.domain.records import CONCENTRATION, POPULATION
from registry.domain.results import Evaluation, PoolingRefused, Ruling, StudyCalibration, Synthesis
from registry.queries import listing
from registry.store import versions
from registry.store.audit import Change
from registry.store.database import Database

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd

    from registry.analyses.questions import Questions
    from registry.readers import Sheet

Location = str | os.PathLike[str]
Names = str | Sequence[str]
Where = Mapping[str, object] | Iterable[tuple[str, object]]


class Registry:
    """A registry in a SQLite file, or in the PostgreSQL database at a URL.

    It holds no connection between calls, so there is nothing to close.
    """

    def __init__(self, database: Database) -> None:
        self.database = database

    def __repr__(self) -> str:
        return f"Registry({self.database.name!r})"

    @classmethod
    def create(cls, location: Location, *, exist_ok: bool = False) -> Self:
        """Make a registry with the built-in units and metrics."""
        from registry.maintenance.upgrade import initialise

        initialise(database := Database(location), exist_ok)
        return cls(database)

    @classmethod
    def open(cls, location: Location) -> Self:
        """Open a registry that exists."""
        versions.require_current(database := Database(location))
        return cls(database)

    @classmethod
    def upgrade(cls, location: Location) -> Self:
        """Open a registry, first bringing an older one to this release's format."""
        from registry.maintenance.upgrade import upgrade

        upgrade(database := Database(location))
        return cls(database)

    # Records

    def add(
        self,
        table: str,
        frame: "pd.DataFrame",
        *,
        supersede: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> Registration:
        """Register the rows of any table. `options` are those of `pkreg import`."""
        from registry.readers import read_frame

        sheet = read_frame(table, frame, ImportOptions(**options))
        return self._register([sheet], "add", supersede, reason, dry_run)

    def add_record(
        self,
        table: str,
        values: Mapping[str, Any],
        *,
        supersede: bool = False,
        reason: str | None = None,
    ) -> Registration:
        """Register one row. A correction of a model, study or plan keeps what it does not give."""
        from registry.importing.register import register
        from registry.importing.single import sheet_of_one

        with self._change() as change:
            sheet = sheet_of_one(change.connection, table, values, supersede)
            return register(change, [sheet], action="add", supersede=supersede, reason=reason)

    def import_files(
        self,
        *paths: Location,
        supersede: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> Registration:
        """Register files, workbooks or folders: all of them, or nothing and `InvalidInput`."""
        from registry.maintenance.site_import import refuse_copies
        from registry.readers import read

        refuse_copies(map(local_path, paths))
        sheets = read(paths, ImportOptions(**options))
        return self._register(sheets, "import", supersede, reason, dry_run)

    def retract(self, kind: str, reference: str | int, *, reason: str) -> dict[str, int]:
        """Withdraw a record by name or id. A model or study takes its evidence with it."""
        from registry.importing.retract import retract

        with self._change() as change:
            return retract(change, kind, str(reference), reason)

    def write_template(self, path: Location) -> None:
        """Write an empty workbook or folder of tables that offers the registered names."""
        from registry.importing.template import write

        write(path, self.database)

    # Analyses

    def evaluate(
        self,
        model: str,
        study: str,
        *,
        prediction: str = POPULATION,
        endpoint: str = CONCENTRATION,
        unit: str | None = None,
    ) -> Evaluation:
        """Every applicable metric, from one study's paired data."""
        with self._asking([model], prediction, endpoint) as questions:
            return questions.evaluate(study, unit)

    def forecasts(
        self, model: str, study: str, *, endpoint: str = CONCENTRATION, unit: str | None = None
    ) -> list[Evaluation]:
        """One study's evaluations by number of earlier samples: population, forecast-1 and on."""
        with self._asking([model], POPULATION, endpoint) as questions:
            return questions.forecasts(study, unit)

    def calibrate(
        self,
        model: str,
        study: str,
        *,
        prediction: str = POPULATION,
        endpoint: str = CONCENTRATION,
        unit: str | None = None,
        scale: str = "linear",
        ranges: Iterable[float] | None = None,
        at: Iterable[float] | float | None = None,
    ) -> StudyCalibration:
        """The calibration line of one study, with its ranges and diagnostics."""
        with self._asking([model], prediction, endpoint) as questions:
            return questions.calibrate(study, unit, scale, ranges, at)

    def check(
        self,
        model: str,
        metric: str,
        *,
        prediction: str = POPULATION,
        endpoint: str = CONCENTRATION,
        **options: Any,
    ) -> Ruling:
        """What the gate says of the pool that `synthesize` would make. Nothing is stored."""
        with self._asking([model], prediction, endpoint) as questions:
            return questions.check(metric, options)

    def synthesize(
        self,
        model: str,
        metric: str,
        *,
        prediction: str = POPULATION,
        endpoint: str = CONCENTRATION,
        **options: Any,
    ) -> Synthesis:
        """Gate, pool and store, with the options of the command. May raise PoolingRefused."""
        with self._asking([model], prediction, endpoint) as questions:
            return _unless_refused(questions.synthesize(metric, options))[0]

    def run_plan(self, plan: str) -> Synthesis:
        """The synthesis that a plan lays down. May raise PoolingRefused."""
        from registry.analyses.questions import run_plan

        with self._change() as change:
            return _unless_refused(run_plan(change, plan))[0]

    def compare(
        self,
        *models: str,
        metric: str,
        prediction: str = POPULATION,
        endpoint: str = CONCENTRATION,
        **options: Any,
    ) -> tuple[Synthesis, ...]:
        """For each pair of models, the pooled difference on the samples that all predict."""
        if len(models) < 2:
            raise InvalidValue("A comparison needs at least two models.")
        with self._asking(models, prediction, endpoint) as questions:
            return _unless_refused(*questions.compare(metric, options))

    # Queries

    def rows(
        self, kind: str, where: Where = (), as_of: str | date | None = None
    ) -> listing.Listing:
        """What `pkreg list` shows: the names of the columns, and a dict for each row."""
        pairs = where.items() if isinstance(where, Mapping) else where
        return listing.rows(self.database, kind, pairs, as_of)

    def table(
        self, kind: str, where: Where = (), as_of: str | date | None = None
    ) -> "pd.DataFrame":
        """What `pkreg list` shows, as a DataFrame."""
        import pandas as pd

        columns, rows = self.rows(kind, where, as_of)
        return pd.DataFrame(rows, columns=columns)

    def show(self, id: int | str) -> Any:
        """A stored result with its provenance, or a record with its source."""
        from registry.queries.lookup import show

        return show(self.database, str(id))

    def audit_trail(self) -> list[dict[str, Any]]:
        """Every entry of the audit log, oldest first."""
        return listing.audit_trail(self.database)

    def history(
        self,
        model: str,
        metric: str,
        *,
        prediction: str = POPULATION,
        endpoint: str = CONCENTRATION,
        plan: str | None = None,
        **options: Any,
    ) -> list[Movement]:
        """How one synthesis moved, oldest first."""
        from registry.queries.lookup import history

        return history(self.database, model, metric, prediction, endpoint, plan, options)

    # Upkeep

    def sync(
        self,
        executor: "Executor | None" = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> Sync:
        """Bring every result up to date.

        Studies are evaluated here, or on one of: any `executor`, a number of local `workers`, or
        the Dask cluster at the address `scheduler`.
        """
        from registry.analyses.sync import sync

        if sum(each is not None for each in (executor, workers, scheduler)) > 1:
            raise InvalidValue("Give only one of executor, workers and scheduler.")
        if workers is None and scheduler is None:
            return sync(self.database, executor)
        from registry.analyses.workers import cluster, processes

        with cluster(scheduler) if scheduler else processes(workers or 1) as made:
            return sync(self.database, made)

    def sync_on_schedule(
        self,
        cron: str,
        report: Callable[[Sync], object] = print,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        """`sync` on a crontab schedule, until interrupted. A run that fails is logged."""
        from registry.analyses.schedule import repeat

        repeat(lambda: report(self.sync(workers=workers, scheduler=scheduler)), cron)

    def verify(self, *, head: str | None = None, replay: bool = True) -> Verification:
        """Check every hash, and replay stored results. `head` is one that was noted earlier."""
        from registry.maintenance.verify import verify

        with self.database.reading() as connection:
            return verify(connection, head, replay)

    def purge(self, study: str, *, reason: str) -> Purge:
        """Remove a study's participant rows for good. Its stored results stay current."""
        from registry.maintenance.purge import purge

        return purge(self.database, study, reason)

    def export(self, path: Location, *, with_rows: bool = False) -> Export:
        """Write a copy, history included, to a new folder. Rows go only on request."""
        from registry.maintenance.copies import export

        return export(self.database, Path(path), with_rows)

    def export_summaries(self, path: Location, *, model: Names = (), study: Names = ()) -> Export:
        """Write study-level figures that another registry imports, and pools as it would rows."""
        from registry.maintenance.site_export import export

        models, studies = ([each] if isinstance(each, str) else each for each in (model, study))
        return export(self.database, Path(path), models, studies)

    def export_synthesis(self, path: Location, id: int | str) -> Export:
        """Write one synthesis's input table, and an R script that reproduces it in metafor."""
        from registry.maintenance.synthesis_export import export

        return export(self.database, Path(path), str(id))

    @classmethod
    def restore(cls, location: Location, path: Location) -> Restoration:
        """Load an exported copy into a new or empty database or registry, wholly or not at all."""
        from registry.maintenance.copies import restore

        return restore(Database(location), local_path(path))

    @contextmanager
    def _change(self) -> Iterator[Change]:
        with self.database.writing() as connection:
            yield Change(connection)

    @contextmanager
    def _asking(
        self, models: Sequence[str], prediction: str, endpoint: str
    ) -> Iterator["Questions"]:
        from registry.analyses.questions import Questions

        with self._change() as change:
            yield Questions(change, models, prediction, endpoint)

    def _register(
        self, sheets: list["Sheet"], action: str, supersede: bool, reason: str | None, dry_run: bool
    ) -> Registration:
        from registry.importing.register import register
        from registry.maintenance.site_import import without_held

        with self._change() as change:
            sheets = list(without_held(change.connection, sheets))
            return register(
                change, sheets, action=action, supersede=supersede, reason=reason, dry_run=dry_run
            )


def _unless_refused(*results: Synthesis) -> tuple[Synthesis, ...]:
    if not any(result.pooled_anything for result in results):
        raise PoolingRefused(*results)
    return results
