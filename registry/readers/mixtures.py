"""A table is one kind of row. Where it seems to hold several, the user must choose."""

import re
from functools import reduce
from shlex import quote

import pandas as pd

from registry.domain.words import listed
from registry.readers.header import conditions, key
from registry.readers.rows import Rows, comparables

SET = ["model", "study", "prediction", "endpoint"]
_SITE = re.compile(
    "(study|trial|clinical)?"
    "(study|stud|stdy|trial|protocol|prot|site|center|centre|ctr|hospital|hosp|clinic|institution)"
    "(id|identifier|n|no|nr|num|number|code|name)?"
)
# Kinds that were sampled at different times show only in the name of their column.
_KINDS = (
    *("cmt", "dvid", "ytype", "outeq", "obsname", "paramcd", "pctestcd", "pcspec"),
    *("analyte", "drug", "compound", "matrix", "study"),
)
_EXCLUSIONS = ("exclude", "excluded", "excl", "ignore", "omit", "outlier", "c")
_UNMARKED = {"", "0", "n", "no", "none", "f", "false"}
_FEW = 20


def sites(rows: Rows) -> pd.Series:
    """Each row's block and its cells in the columns that name a study or site, joined."""
    parts = [comparables(rows.cells[position]) for position in _site_columns(rows)]
    if rows.raw.block:
        parts.insert(0, pd.Series(f"block {rows.raw.block}", rows.index, dtype="category"))
    if not parts or rows.options.ids == "across-sites":
        return pd.Series("", rows.index, dtype="category")
    return reduce(joined, parts)


def joined(one: pd.Series, other: pd.Series) -> pd.Series:
    return (one.astype("str") + " / " + other.astype("str")).astype("category")


def check_ids(rows: Rows, frame: pd.DataFrame, sites: pd.Series) -> None:
    """Refuse an ID that one study has at two sites, since it may be two people."""
    columns = [name for at, name in _site_columns(rows).items() if at != rows.columns.get("study")]
    if rows.options.ids == "per-site":
        rows.reject(sites[rows.index] == "", None, "This row names no site, which --ids needs.")
    elif columns:
        people = frame[["study", "participant"]].assign(site=sites).drop_duplicates()
        again = people[people.duplicated(["study", "participant"])].head(1)
        for row, participant in zip(again.index.tolist(), again["participant"], strict=True):
            message = (
                f"The ID {participant} is also under another {' or '.join(columns)}. If those are "
                "different people, give --ids per-site; if one person, --ids across-sites."
            )
            rows.refuse(message, rows.theirs("participant"), row)


def check_exclusions(rows: Rows) -> None:
    """Refuse rows that their author has marked as not to be used, as C does in NONMEM's data."""
    for position, name in rows.unread().items():
        if key(name) in _EXCLUSIONS:
            marks = set(comparables(rows.cells[position]).unique())
            marks = marks & {"c"} if key(name) == "c" else marks - _UNMARKED
            if marks:
                condition = quote(f"{name}!={'|'.join(sorted(marks))}")
                advice = f"Say which to keep, as in --where {condition}."
                rows.refuse(f"This seems to mark rows to leave out. {advice}", name)


def check_one_kind(rows: Rows, frame: pd.DataFrame, sites: pd.Series) -> None:
    """Refuse plasma beside urine, copies, simulation replicates and the like.

    Such rows are told apart by an unread column of few values, and otherwise repeat one another.
    Replicate assays repeat too, but no such column tells them apart.
    """
    asked = {key(name): equal for name, equal, _ in conditions(rows.options)}
    chosen, unsettled = [], {}
    for position, name in enumerate(rows.raw.header):
        if asked.get(key(name)):
            chosen.append(comparables(rows.cells[position]))
        elif position in rows.unread() or key(name) in asked:
            unsettled[position] = name
    if not unsettled:
        return
    samples = frame[~frame.index.duplicated()].reindex(rows.index)
    person = [*(samples[name] for name in [*SET, "participant", "occasion"]), sites, *chosen]
    if samples["time"].notna().any():
        alike_in = [["time"], ["observed", "predicted"]]
    else:
        alike_in = [["observed"], ["predicted"]]
    # Two samples may have equal values by chance, so there it takes most rows of a kind.
    repeats = [(_repeats(samples, person, on), 0 if "time" in on else 0.5) for on in alike_in]
    for position, name in unsettled.items():
        column = rows.cells[position]
        if key(name) in _KINDS and _varies_in_a_set(column, samples):
            _ask_for_one(rows, position, "")
        elif any(_share_told_apart(column, groups) > chance for groups, chance in repeats):
            occasion = f" If they are visits, give --column {quote(f'occasion={name}')}."
            _ask_for_one(rows, position, occasion)


def _site_columns(rows: Rows) -> dict[int, str]:
    return {at: name for at, name in enumerate(rows.raw.header) if _SITE.fullmatch(key(name))}


def _varies_in_a_set(column: pd.Series, samples: pd.DataFrame) -> bool:
    kinds = comparables(column)
    named = samples[SET].assign(kind=kinds)[kinds != ""]
    return kinds.nunique() > 1 and bool(named.drop_duplicates().duplicated(SET).any())


def _repeats(samples: pd.DataFrame, person: list[pd.Series], on: list[str]) -> pd.Series:
    """For the rows that share their person and these columns with another, their group's number."""
    alike = samples.loc[samples.duplicated(["participant", *on], keep=False), on].dropna()
    groups = alike.groupby([*person, *on], dropna=False).ngroup()
    return groups[groups.duplicated(keep=False)]


def _share_told_apart(column: pd.Series, groups: pd.Series) -> float:
    """In a column of few values, the largest share of a value's rows that repeat under another."""
    few = min(max([_FEW, *groups.value_counts().head(1)]), len(column) * 2 / 3)
    if groups.empty or column.nunique(dropna=False) > few:
        return 0
    kinds = comparables(column)
    differs = kinds[groups.index].groupby(groups).transform("nunique") > 1
    return float(differs.reindex(kinds.index, fill_value=False).groupby(kinds).mean().max())


def _ask_for_one(rows: Rows, position: int, further_advice: str) -> None:
    name, kinds = rows.raw.header[position], comparables(rows.cells[position]).unique().tolist()
    rows.refuse(
        f"The samples are of several kinds ({listed(kind or 'empty' for kind in kinds)}). Choose "
        f"one, as in --where {quote(f'{name}={kinds[0]}')}; or several, split by |, if each row is "
        f"a measurement of its own and they are alike.{further_advice}",
        name,
    )
