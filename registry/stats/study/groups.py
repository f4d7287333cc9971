"""Which rows belong together: summaries by participant, and resamples of participants."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from registry.stats.draws import Draws
from registry.stats.scales import Floats

Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Groups:
    """A selection of rows keeps every group, so summaries of different selections line up."""

    codes: Ints
    """Each row's group, from 0 to `count` − 1."""
    count: int

    def __getitem__(self, rows: Mask | Ints | slice) -> "Groups":
        return Groups(self.codes[rows], self.count)

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.codes, minlength=self.count).astype(float)

    @cached_property
    def present(self) -> int:
        """The number of groups that have a row."""
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def reach(self) -> int:
        """At least two SDs of the rank of a median, from one resample to another."""
        return int(np.ceil(np.linalg.norm(self.sizes) * len(self.codes) / self.sizes.sum()))

    def sums(self, values: Floats) -> Floats:
        """Over the first axis, which has the rows."""
        if values.ndim == 1:
            return np.bincount(self.codes, values, self.count).astype(float, copy=False)
        return np.array([self.sums(column.T).T for column in values.T]).T

    def counted(self, times: Floats) -> Floats:
        """What each row counts for, given how many times each group does (the last axis)."""
        return times.take(self.codes, axis=-1)

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / self.sizes

    def overall_mean(self, values: Floats) -> float:
        return float(self.sums(values).sum() / self.sizes.sum())

    def medians(self, values: Floats) -> Floats:
        ordered = values[np.lexsort((values, self.codes))]
        middle = self.sizes.cumsum() - (self.sizes + 1) / 2
        either_side = np.array([np.floor(middle), np.ceil(middle)], dtype=np.intp)
        return np.where(self.sizes > 0, ordered.take(either_side, mode="clip").mean(axis=0), np.nan)

    def resamples(self, draws: int) -> Iterator[Floats]:
        """How often each group is drawn, a row per bootstrap resample, a few rows at a time.

        The seed is the study's size, which neither the unit nor the order of the rows can change.
        """
        random = Draws(self.count, len(self.codes))
        batch = max(1, _CELLS_AT_ONCE // max(self.count, self.reach))
        for done in range(0, draws, batch):
            rows = min(batch, draws - done)
            drawn = random.below(self.count, (rows, self.count))
            drawn += self.count * np.arange(rows)[:, None]
            yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(rows, -1).astype(float)
