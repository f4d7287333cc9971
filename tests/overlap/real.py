"""Real participants, each copied alone into a new study in ng/mL, and how the copy may differ."""

import numpy as np
import pandas as pd

from registry.overlap import shared_participants
from tests.overlap.simulated import cohort, digits

COPIES = {
    "Whole series, 3 digits": lambda s: digits([s], 3)[0],
    "Middle eight samples, 3 digits": lambda s: digits([s[max(len(s) // 2 - 4, 0) :][:8]], 3)[0],
    "First six samples, 3 digits": lambda s: digits([s[:6]], 3)[0],
    "Whole series, to 0.1 mg/L": lambda s: s.round(1),
}


def propofol_studies(folder):
    """The series of each study, in mg/L."""
    rows = pd.read_csv(folder / "predictions-marsh.csv").query("observed > 0")
    rows = rows.sort_values(["occasion", "time", "observed"])
    return {
        name: [series.to_numpy() for _, series in study.groupby("participant")["observed"]]
        for name, study in rows.groupby("study")
    }


def links_of_copies(studies, copy):
    """For each copy with six samples or more: whether it is found, and its false links.

    The rest of the participant's own study, with the same protocol, is among the unrelated ones.
    """
    known = [cohort(name, study, is_new=False) for name, study in studies.items()]
    for name, study in studies.items():
        for place, series in enumerate(map(copy, study)):
            if np.count_nonzero(series) >= 6:
                rest = cohort("rest", study[:place] + study[place + 1 :], is_new=False)
                links = shared_participants([*known, rest, cohort("~", [1000 * series], 0.001)])
                is_found = (name, "~") in links
                yield is_found, len(links) - is_found
