"""Gather the rows of prediction tables into sets: one per model, study, type and endpoint."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from registry.domain.catalogue import Catalogue
from registry.domain.errors import InvalidValue, Problem
from registry.domain.records import CONCENTRATION, PredictionSet
from registry.domain.tables import PREDICTIONS
from registry.domain.units import Units
from registry.importing import marks
from registry.importing.drafts import Draft, resolve
from registry.readers import Sheet
from registry.store.people import Mark
from registry.store.records import SourceFile
from registry.store.samples import VALUES, Columns, concatenate, content_hash

ONE_PER_SET = ("unit", "time_unit", "interval_level")


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows that one sheet holds of one set."""

    source: SourceFile
    columns: Columns
    marks: set[Mark]
    is_selection: bool

    @cached_property
    def sha256(self) -> str:
        return content_hash(self.columns)

    @cached_property
    def stated(self) -> dict[str, list[Any]]:
        """The values, in order of appearance, of each column that should have only one."""
        found = {name: dict.fromkeys(self.columns[name].tolist()) for name in ONE_PER_SET}
        return {name: list(filter(None, values)) for name, values in found.items()}

    def problem(self, message: str, column: str, place: int = 0) -> Problem:
        return Problem(message, self.source.file, int(self.columns["source_row"][place]), column)


def prediction_sets(
    sheets: Sequence[Sheet], catalogue: Catalogue, problems: list[Problem], notes: list[str]
) -> Iterator[Draft[PredictionSet]]:
    parts = defaultdict(list)
    for sheet in sheets:
        names, unknown = _resolved(sheet, catalogue)
        problems += unknown
        if not (unknown or sheet.problems or sheet.frame.empty):
            for key, part in _split(sheet, names):
                parts[key].append(part)
    for key, found in sorted(parts.items()):
        # A second copy of a file adds nothing.
        first: dict[str, _Part] = {}
        distinct = [part for part in found if first.setdefault(part.sha256, part) is part]
        copies = [part.source.file for part in found if part not in distinct]
        notes += (
            f"{file} repeats the rows of {', '.join(key)}; they count once." for file in copies
        )
        if conflicts := [
            *_mixtures(found, catalogue.units),
            *_restarts(distinct),
            *_repeats(distinct),
            *_other_endpoint(found[0], key[-1], catalogue.units),
        ]:
            problems += conflicts
        else:
            yield _draft(dict(zip(PredictionSet.IDENTITY, key, strict=True)), distinct)


def _resolved(sheet: Sheet, catalogue: Catalogue) -> tuple[pd.DataFrame, list[Problem]]:
    """The columns that name something, in their registered forms."""
    names, problems = {}, []
    for column in (*PredictionSet.IDENTITY, "unit", "time_unit"):
        written, forms = sheet.frame[column].astype("category"), {}
        for text in written.dropna().unique():
            try:
                forms[text] = resolve(catalogue, PREDICTIONS, column, text)
            except InvalidValue as fault:
                rows = written.index[written == text].unique()
                others = f" (Also in {len(rows) - 1:,} more rows.)" if len(rows) > 1 else ""
                problems.append(Problem(f"{fault}{others}", sheet.name, int(rows[0]), column))
        names[column] = written.map(forms)
    return pd.DataFrame(names), problems


def _split(sheet: Sheet, names: pd.DataFrame) -> Iterator[tuple[Any, _Part]]:
    columns = {"source_row": sheet.frame.index.to_numpy(int)}
    for name, kind in (VALUES | dict.fromkeys(ONE_PER_SET, object)).items():
        values = (names if name in names else sheet.frame)[name]
        columns[name] = values.to_numpy(kind)
        if kind is object:
            columns[name] = np.where(values.notna(), columns[name], np.array(None))
    source, sites = SourceFile(sheet.name, sheet.sha256), sheet.sites.to_numpy()
    columns["site"] = np.full(len(sites), "", object) if sheet.ids_span_sites else sites
    numberings = 1 if sheet.ids_span_sites else sheet.sites.nunique()
    is_selection = sheet.is_selection or names["study"].nunique() > numberings
    for key, rows in names.groupby(list(PredictionSet.IDENTITY), observed=True).indices.items():
        own = {name: values[rows] for name, values in columns.items()}
        named = set(sites[rows])
        marked = marks.of_numbering(sheet, named) | set(map(marks.of_site, named - {""}))
        yield key, _Part(source, own, marked, is_selection)


def _stated(parts: Sequence[_Part], column: str) -> Any:
    """Of equal units, such as ng/mL and µg/L, the same one whatever the order of the rows."""
    return min((value for part in parts for value in part.stated[column]), default=None)


def _other_endpoint(part: _Part, endpoint: str, units: Units) -> Iterator[Problem]:
    """Relative errors of AUCs would otherwise be pooled with those of concentrations."""
    unit = units[part.stated["unit"][0]]
    yield from (part.problem(str(fault), "unit") for fault in unit.faults_as(endpoint))
    if unit.endpoint and endpoint == CONCENTRATION:
        advice = f"Say what was predicted, as with --endpoint {unit.endpoint}."
        yield part.problem(f"{unit.name} is not a concentration. {advice}", "endpoint")


def _mixtures(parts: Sequence[_Part], units: Units) -> Iterator[Problem]:
    for column in ONE_PER_SET:
        stated = [(value, part) for part in parts for value in part.stated[column]]
        for other, part in stated[1:]:
            first, _ = stated[0]
            if other != first and not units.are_equal(str(other), str(first)):
                place = part.columns[column].tolist().index(other)
                yield part.problem(
                    f"This is {other}, but other rows of the same model and "
                    f"study have {first}. Use one {column.replace('_', ' ')} for them all.",
                    column,
                    place,
                )


def _restarts(parts: Sequence[_Part]) -> Iterator[Problem]:
    """An ID that two files have at different sites may be two people."""
    homes: dict[str, str] = {}
    for part in parts if parts[1:] else ():
        people = zip(
            part.columns["participant"].tolist(), part.columns["site"].tolist(), strict=True
        )
        for place, (participant, site) in enumerate(people):
            if site and homes.setdefault(participant, site) != site:
                yield part.problem(
                    f"Another file has the ID {participant} at another site. If those are "
                    "different people, give --ids per-site; if one person, --ids across-sites.",
                    "participant",
                    place,
                )
                return


def _repeats(parts: Sequence[_Part]) -> Iterator[Problem]:
    """A set may span files, but no sample may be in two of them."""

    def samples(part: _Part) -> list[tuple[Any, ...]]:
        times = np.nan_to_num(part.columns["time"]).tolist()
        return list(
            zip(
                *(part.columns[name].tolist() for name in ("participant", "occasion")),
                times,
                strict=True,
            )
        )

    if len(parts) < 2:
        return
    seen: dict[tuple[Any, ...], _Part] = {}
    for part in parts:
        for place, sample in enumerate(samples(part)):
            if (earlier := seen.setdefault(sample, part)) is not part:
                yield part.problem(
                    f"This participant's sample is also in {earlier.source.file}, for the same "
                    "model and study. Import only the file that is right.",
                    "participant",
                    place,
                )
                break


def _draft(names: dict[str, Any], parts: Sequence[_Part]) -> Draft[PredictionSet]:
    rows = [part.columns["source_row"] for part in parts]
    samples = concatenate([part.columns for part in parts]) if parts[1:] else dict(parts[0].columns)
    samples["source_id"] = np.repeat(np.arange(len(parts)), [len(numbers) for numbers in rows])
    stated = {column: _stated(parts, column) for column in ONE_PER_SET}
    sha256 = content_hash(samples) if parts[1:] else parts[0].sha256
    spans = {p.source: (int(r.min()), int(r.max())) for p, r in zip(parts, rows, strict=True)}
    numbering = frozenset(mark for part in parts for mark in part.marks)
    is_selection = any(part.is_selection for part in parts)
    record = with_samples(names | stated, samples, sha256)
    return Draft(record, spans, samples=samples, marks=numbering, is_selection=is_selection)


def with_samples(about: Mapping[str, Any], samples: Columns, sha256: str) -> PredictionSet:
    """The record of these samples. `about` has its names, its units and its interval's level."""
    return PredictionSet(
        **{name: about[name] for name in (*PredictionSet.IDENTITY, *ONE_PER_SET)},
        participants=len(set(samples["participant"].tolist())),
        samples=len(samples["participant"]),
        typical=float(f"{np.median(samples['predicted']):.2g}"),
        sha256=sha256,
    )
