"""Decide which cohorts overlap, and count the participants they share.

Every decision rests on the two cohorts alone, so none depends on what else was there at the time.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from registry.overlap.agreement import Agreement, Comparison
from registry.overlap.cohorts import ENOUGH_SAMPLES, Cohort, SeriesTable, ranges
from registry.overlap.fingerprints import candidates
from registry.overlap.rounding import Ints

# Minus the log of the chance for a pair of cohorts: of one long series, and of several together.
_ONE_IS_PROOF, _SEVERAL_ARE_PROOF = 7.5, 18.0
_FEWEST_TOGETHER = 3
_LEAST_SURPRISE = 3.0  # or the last two participants left would pair off whatever their values
_VALUES_AT_ONCE = 500_000
_MOST_TRIED_IN_FULL = 5_000**2


def shared_participants(cohorts: Sequence[Cohort]) -> dict[tuple[str, str], int]:
    """By pair of studies, in order of name, where at least one of the two has a new cohort."""
    if len({cohort.study for cohort in cohorts}) < 2:
        return {}
    table = SeriesTable(cohorts)
    first, second = candidates(table)
    if not len(first):
        return {}
    compare = Comparison(table)
    shared: dict[tuple[str, str], int] = {}
    for proposed in _promising(table, compare, first, second):
        series = first[proposed], second[proposed]
        places = [table.cohort[side[0]] for side in series]
        one, other = (table.cohorts[place] for place in places)
        # Parts that left no fingerprint count too, wherever it is cheap to try every pair.
        if len(one.values) * len(other.values) <= _MOST_TRIED_IN_FULL:
            a, b = np.meshgrid(*(np.flatnonzero(table.cohort == place) for place in places))
            series = a.ravel(), b.ravel()
        count = _count(*series, _in_batches(table, compare, *series), table.participants[places])
        if count:
            shared[one.study, other.study] = max(count, shared.get((one.study, other.study), 0))
    return shared


def _promising(
    table: SeriesTable, compare: Comparison, first: Ints, second: Ints
) -> Iterator[Ints]:
    """The candidates of each pair of cohorts for which they come near to proof."""
    agreement = _in_batches(table, compare, first, second)
    one, other = table.cohort[first], table.cohort[second]
    excess = agreement.surprise - np.log(table.participants[one] * table.participants[other])
    key = one * len(table.participants) + other
    order = np.lexsort((-excess, key))
    _, begins, counts = np.unique(key[order], return_index=True, return_counts=True)
    _, rank = ranges(np.ones_like(counts), counts)
    worth = np.add.reduceat(np.maximum(excess[order] + np.log(rank), 0), begins)
    for begin, count in np.column_stack([begins, counts])[worth >= _ONE_IS_PROOF]:
        yield order[begin : begin + count]


def _in_batches(table: SeriesTable, compare: Comparison, first: Ints, second: Ints) -> Agreement:
    batch = (table.sizes[first] + table.sizes[second]).cumsum() // _VALUES_AT_ONCE
    cuts = np.flatnonzero(np.diff(batch)) + 1
    parts = list(map(compare, np.split(first, cuts), np.split(second, cuts)))
    return Agreement(
        np.concatenate([part.surprise for part in parts]),
        np.concatenate([part.samples for part in parts]),
    )


def _count(first: Ints, second: Ints, agreement: Agreement, participants: Ints) -> int:
    """The number of matches that chance explains least well; 0 if it could explain them.

    Between m and n participants, k matches of chances p have probability at most
    C(m, k) C(n, k) k! Πp.
    """
    matches = np.argsort(-agreement.surprise, kind="stable")
    matches = matches[agreement.surprise[matches] > _LEAST_SURPRISE]
    for side in (first, second):  # a participant has one counterpart at most
        matches = matches[np.sort(np.unique(side[matches], return_index=True)[1])]
    surprise, taken = agreement.surprise[matches], np.arange(len(matches))
    ways = (participants[0] - taken) * (participants[1] - taken) / (taken + 1)
    together = np.append(0, np.cumsum(surprise - np.log(ways)))
    count = int(together.argmax())
    alone = surprise[agreement.samples[matches] >= ENOUGH_SAMPLES] - np.log(participants.prod())
    by_several = count >= _FEWEST_TOGETHER and together[count] >= _SEVERAL_ARE_PROOF
    return count if by_several or (alone >= _ONE_IS_PROOF).any() else 0
