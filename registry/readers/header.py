"""Which row is the header, which table it heads, and which column is which."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from registry.domain.errors import InvalidValue
from registry.domain.imports import ImportOptions
from registry.domain.names import fold
from registry.domain.options import split_pair
from registry.domain.tables import PREDICTIONS, TABLES, Table
from registry.readers.cells import shown

TITLE_ROWS = 100
UNIT = re.compile(
    r"\S+ ?/ ?[mdµμu]?l|\S+[ ·.][mdµμu]?l[-−⁻][1¹]|[mµμunp]m|m?l/(h|min)(/kg)?|%|fraction"
    r"|s|sec|min(ute)?s?|h(ou)?r?s?|d|days?|weeks?",
    re.IGNORECASE,
)
TOOL_PREDICTIONS = {
    "population": ("pred", "poppred"),
    "individual": (
        *("ipred", "ipre", "indivpredmode", "indpredmode"),
        *("indivpredmean", "indpredmean", "indivpredsaem"),
    ),
}

_COLUMNS = {
    table: {column.name.replace("_", ""): column.name for column in table.columns}
    for table in TABLES.values()
}
_BRACKETED = re.compile(r"(.+?)[(\[]([^()\[\]]+)[)\]]")


def split_unit(name: str) -> tuple[str, str | None]:
    """`Time (h)` as its name and its unit."""
    match = _BRACKETED.fullmatch(name[:200])
    if match and UNIT.fullmatch(match[2].strip()):
        return match[1], match[2].strip()
    return name, None


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """The form in which two column names are compared."""
    return re.sub(r"[\s_.*#-]", "", fold(split_unit(name)[0]))


def find(header: Sequence[str], *names: str) -> int | None:
    """The position of the first of these names that the header has."""
    for name in names:
        alike = [at for at, theirs in enumerate(header) if key(theirs) == key(name)]
        if alike:
            # Of `Conc (ng/mL)` and `Conc (nM)`, the one that was asked for.
            return max(alike, key=lambda at: fold(header[at]) == fold(name))
    return None


def mappings(options: ImportOptions) -> dict[str, str]:
    """Their name for each of ours that the user mapped; empty if there is to be none."""
    pairs = [split_pair(pair, "--column") for pair in options.column]
    ours = {keyed: name for columns in _COLUMNS.values() for keyed, name in columns.items()}
    mapped: dict[str, str] = {}
    for name, theirs in pairs:
        if key(name) not in ours:
            advice = "Our name comes first, as in --column observed=CONC."
            raise InvalidValue(f"No table has a column '{name}'. {advice}")
        if mapped.setdefault(ours[key(name)], theirs) != theirs:
            raise InvalidValue(f"--column maps {name} twice. Keep one.")
    return mapped


def conditions(options: ImportOptions) -> list[tuple[str, bool, str]]:
    """For each `--where`: the column's name, whether it is to equal or to differ, and from what."""
    pairs = [split_pair(condition, "--where") for condition in options.where]
    return [(name.rstrip("! "), not name.endswith("!"), value) for name, value in pairs]


def _matches(header: Iterable[str], options: ImportOptions) -> dict[Table, set[str]]:
    """For each table, those of its columns that the header has."""
    keys = set(map(key, header)) - {""}
    keys |= {key(ours) for ours, theirs in mappings(options).items() if key(theirs) in keys}
    if any(name in keys for names in TOOL_PREDICTIONS.values() for name in names):
        keys |= {"predicted"} | ({"participant", "observed"} if keys & {"id", "dv"} else set())
    return {table: {ours[k] for k in keys & ours.keys()} for table, ours in _COLUMNS.items()}


def locate(rows: Sequence[Sequence[object]], options: ImportOptions) -> tuple[int, int]:
    """The first of the fullest rows with the most of our names: its index, and how many."""
    top = [[shown(cell) for cell in row] for row in rows[:TITLE_ROWS]]
    scores = [(max(map(len, _matches(row, options).values())), sum(map(bool, row))) for row in top]
    return (scores.index(max(scores)), max(scores)[0]) if scores else (0, 0)


def recognise(title: str, header: Sequence[str], options: ImportOptions) -> Table | None:
    """The table by its name, else by its columns; None if it has none of ours."""
    if fold(title) in TABLES:
        return TABLES[fold(title)]
    if fold(title).startswith(PREDICTIONS.name):
        return PREDICTIONS
    found = _matches(header, options)
    named = TABLES.get(re.split("[^a-z]", fold(title))[0])

    def fit(table: Table) -> tuple[int, bool, int]:
        required = {column.name for column in table.columns if column.required}
        return len(found[table]), table is named, -len(required - found[table])

    best = max(found, key=fit)
    if len(found[best]) > 1 or found[best] & mappings(options).keys():
        return best
    if named is None and found[best]:
        raise InvalidValue(
            f"The columns ({column_list(header)}) do not say which table this is. Name it after "
            f"one of {', '.join(TABLES)}; or map its columns, as in --column observed=CONC."
        )
    return named


def column_list(header: Iterable[str]) -> str:
    """Every name, since the reader is to choose among them."""
    return ", ".join(name[:40] for name in header if name)


def missing_columns(
    header: Sequence[str], options: ImportOptions, of: Table | None = None
) -> list[str]:
    """A message for each column that an option names, for this table or any, and that is absent."""
    mapped = mappings(options).items()
    named = [("--column", theirs) for ours, theirs in mapped if not of or key(ours) in _COLUMNS[of]]
    named += [("--where", name) for name, _, _ in conditions(options)]
    return [
        f"{option} names '{name}', but there is no such column. Use one of {column_list(header)}."
        for option, name in named
        if name and find(header, name) is None
    ]
