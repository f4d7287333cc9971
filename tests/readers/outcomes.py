"""Ways to look at a sheet."""

import re
import shlex

from registry.bundled import BUILT_IN
from registry.domain.units import Unit, Units
from registry.readers import read

UNITS = Units(Unit(**row) for _, row in read([BUILT_IN / "units.csv"])[0].records())


def problems(sheet):
    return [*sheet.problems, *sheet.clashes(UNITS)]


def values(sheet, column):
    """A column of a sheet that has no problems, with None for what is missing."""
    assert problems(sheet) == []
    return [record.get(column) for _, record in sheet.records()]


def said(sheet):
    assert problems(sheet)
    return "\n".join(map(str, problems(sheet)))


def places(sheet):
    return {(problem.row, problem.column) for problem in problems(sheet)}


def advised_where(sheet):
    """The conditions that the problems give as examples, as a shell would pass them on."""
    examples = re.findall(r"as in --where ('[^']*'|[^\s;]+)", said(sheet))
    assert examples
    return tuple(shlex.split(" ".join(examples)))
