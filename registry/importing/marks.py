"""Marks: hashes by which two sets are known to hold the same people, even once one is purged.

One is of all a set's observations. The others name the numbering that its IDs come from.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache, partial
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from registry.domain.catalogue import Catalogue, Evidence
from registry.domain.hashing import digest, sha256
from registry.domain.records import Estimate, PredictionSet
from registry.readers import Sheet
from registry.store import people, records
from registry.store.database import Connection
from registry.store.people import Mark
from registry.store.samples import Columns

# Fewer values could be guessed from their hash, and fewer distinct ones could agree by chance.
_FEWEST_OBSERVATIONS, _FEWEST_DISTINCT = 20, 8


def of_observations(samples: Columns) -> set[Mark]:
    """IDs, times, order, predictions and the name of the unit play no part."""
    values = np.sort(samples["observed"][~np.isnan(samples["observed"])]) + 0.0
    if len(values) < _FEWEST_OBSERVATIONS or len(np.unique(values)) < _FEWEST_DISTINCT:
        return set()
    return {Mark(people.OBSERVATIONS, sha256(values.astype(">f8").tobytes()))}


def of_numbering(sheet: Sheet, sites: Collection[str]) -> set[Mark]:
    """Within one site of one file, an ID is one person, whichever study its rows go to."""
    if not (sheet.sha256 and sheet.path):
        return set()
    part = sheet.name.rpartition(sheet.path.name)[2]  # a workbook's sheet; a file may be renamed
    return {Mark(people.NUMBERING, digest([sheet.sha256, part, site])) for site in sites}


def keeps_its_people(earlier: Columns, corrected: Columns) -> bool:
    """Whether a correction kept most rows, and so its marks, or put other data in their place."""
    before, after = (
        set(zip(rows["participant"], np.nan_to_num(rows["observed"]).tolist(), strict=True))
        for rows in (earlier, corrected)
    )
    return 2 * len(before & after) > len(before)


class Match(NamedTuple):
    pair: tuple[str, str]
    participants: int
    is_exact: bool = True
    """A hash that a set inherited was of other rows than it has now, so tells only roughly."""


def matches(connection: Connection, known: Catalogue, studies: Collection[str]) -> Iterator[Match]:
    """The pairs with one of these studies that have a mark in common."""
    ids = cache(partial(people.participants, connection))
    holders = _holders(connection, known)
    hashes = Counter(
        evidence.id
        for mark, by_study in holders.items()
        for evidence in chain.from_iterable(by_study.values())
        if mark.kind == people.OBSERVATIONS
    )
    for mark, by_study in holders.items():
        for study, other in combinations(sorted(by_study), 2):
            if study in studies or other in studies:
                sides = by_study[study], by_study[other]
                if mark.kind == people.NUMBERING:
                    ours, theirs = (set().union(*(ids(e.id) for e in side)) for side in sides)
                    yield Match((study, other), len(ours & theirs))
                else:
                    both = sides[0] + sides[1]
                    is_exact = mark.kind != people.OBSERVATIONS or all(
                        hashes[e.id] == 1 for e in both
                    )
                    yield Match((study, other), min(e.participants or 1 for e in both), is_exact)


def _holders(connection: Connection, known: Catalogue) -> dict[Mark, dict[str, list[Evidence]]]:
    holders = defaultdict[Mark, dict[str, list[Evidence]]](dict)

    def hold(mark: Mark, evidence: Evidence) -> None:
        holders[mark].setdefault(evidence.study, []).append(evidence)

    stored = people.marks(connection, [paired.id for paired in known.sets])
    for paired in known.sets:
        # The hash of whole rows also tells a copy of a set that has no other mark.
        for mark in (*stored[paired.id], Mark(PredictionSet.KIND, paired.sha256)):
            hold(mark, paired)
    senders = people.studies_with_sent_marks(connection)
    for figure in records.last_known(connection, Estimate.KIND, study=senders):
        for sent in figure.observations_sha256 or ():
            hold(Mark(people.OBSERVATIONS, sent), figure)
    return holders
