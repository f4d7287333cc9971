"""Groups of numbers, laid end to end in one array."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def starts(sizes: Ints) -> Ints:
    return np.append(0, sizes).cumsum()[:-1]


def ranges(first: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """The members of all these ranges: which range each is of, and its number."""
    which = np.arange(len(sizes)).repeat(sizes)
    return which, np.arange(len(which)) + (first - starts(sizes))[which]


def commonest(group: Ints, values: Ints, groups: int) -> Ints:
    """The value that each group has most often."""
    offset = np.abs(values).max(initial=0) + 1
    keys, counts = np.unique(2 * offset * group + offset + values, return_counts=True)
    keys, found = keys[np.argsort(counts, kind="stable")], np.zeros(groups, int)
    found[keys // (2 * offset)] = keys % (2 * offset) - offset  # the last assignment stays
    return found
