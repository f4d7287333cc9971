"""PsN's proseval, which repeats each participant's records once for every run.

In the run with OBS = n the first n samples were fitted, and the later ones are marked EVID = 2
and MDV = 1. So the rows that a NONMEM filter would drop are the forecasts.
"""

import pandas as pd

from registry.domain.errors import InvalidValue
from registry.domain.records import INDIVIDUAL, POPULATION
from registry.readers.header import key
from registry.readers.rows import Rows
from registry.readers.tools import nonmem

NAME = "PsN proseval"


def wrote(rows: Rows, frame: pd.DataFrame) -> bool:
    """Whether OBS numbers runs: samples are held back, or every run starts its records anew."""
    if not rows.has("obs") or "obs" in (key(rows.theirs(ours)) for ours in rows.columns):
        return False
    run = rows.item("obs", strictly=False)
    has_value = frame["observed"].fillna(0) != 0
    starts = frame.assign(run=run)[has_value].drop_duplicates(["participant", "run"])
    later = starts.duplicated("participant")
    repeated = starts.duplicated(["participant", "time", "observed"])
    held_back = (rows.item("evid") == 2) & has_value
    return bool(
        (held_back.any() or (later.any() and later.equals(repeated))) and not (run < 1).any()
    )


def rows_by_type(rows: Rows, participant: pd.Series) -> dict[str, pd.Series]:
    """For each prediction type, which rows give it. Sets aside the records that no run fitted."""
    if not rows.has("evid"):
        advice = "Add EVID to $TABLE and run proseval again."
        raise InvalidValue(f"These runs of proseval do not say which samples they fitted. {advice}")
    person, run = participant.cat.codes, rows.item("obs")
    for row in run.index[run % 1 != 0][:1]:
        rows.refuse("proseval numbers its runs here. Use the file as it wrote it.", "OBS", int(row))
    run = run.fillna(0)
    record = run.groupby([person, run]).cumcount()
    fitted = (rows.item("evid") == 0) & ~nonmem.is_missing(rows)
    sample = fitted.groupby([person, record]).transform("any")
    rows.set_aside(~sample, "a dose, or a record that no run fitted")

    # A record with MDV = 1 takes a run of its own, which fits no more than the run before.
    earlier = fitted.groupby([person, run]).transform("sum")
    is_new_run = run == run.groupby([person, earlier]).transform("min")
    ahead = sample & ~fitted & is_new_run
    is_next = ahead & (ahead.groupby([person, run]).cumsum() == 1) & (earlier > 0)
    return {
        POPULATION: sample & (run == run.groupby(person).transform("min")),
        INDIVIDUAL: fitted & (run == run.groupby(person).transform("max")),
    } | {f"forecast-{n}": is_next & (earlier == n) for n in sorted(earlier[is_next].unique())}
