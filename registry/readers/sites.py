"""The study or site of the file that each row belongs to, within which IDs are unique."""

import re

import pandas as pd

from registry.readers.cells import comparable
from registry.readers.header import key
from registry.readers.rows import Rows, mapped

_SITE = re.compile(
    "(study|trial|clinical)?"
    "(study|stud|stdy|trial|protocol|prot|site|center|centre|ctr|hospital|hosp|clinic|institution)"
    "(id|identifier|n|no|nr|num|number|code|name)?"
)


def sites(rows: Rows) -> pd.Series:
    """Each row's block and its cells in the columns that name a study or site, joined."""
    positions = [at for at, name in enumerate(rows.grid.header) if _SITE.fullmatch(key(name))]
    block = [] if rows.grid.block is None else [f"block {rows.grid.block}"]
    if not positions:
        return pd.Series("".join(block), index=rows.index, dtype="category")
    group = rows.cells.groupby(positions, dropna=False, sort=False).ngroup()
    firsts = rows.cells.loc[~group.duplicated(), positions]
    values = zip(*(mapped(firsts[at], comparable) for at in positions), strict=True)
    labels = pd.Categorical([" / ".join([*block, *cells]) for cells in values])
    return pd.Series(labels.take(group.to_numpy()), index=rows.index)
