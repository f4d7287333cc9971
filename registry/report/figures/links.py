"""Who shares data with whom."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure

from registry.domain.records import Link, Model
from registry.domain.words import count, listed
from registry.gate.lineage import Lineage
from registry.report.figures import canvas
from registry.report.figures.canvas import BLUE, GREY, INK, MARGIN, SMALL, VERMILION, Canvas, styled

_PITCH = 0.26
_KINDS: dict[str, dict[str, Any]] = {
    "same": {"label": "Same participants", "color": INK, "linewidth": 2.6},
    "subset": {"label": "Subset (the open end)", "color": INK, "linewidth": 1.1},
    "overlap": {"label": "Overlap", "color": BLUE, "linewidth": 1.3, "dashes": (4, 1.2)},
    "detected": {
        "label": "Detected in the data",
        "color": VERMILION,
        "linewidth": 1.3,
        "dashes": (4, 1, 1, 1),
    },
    "independent": {
        "label": "Reviewed: independent",
        "color": GREY,
        "linewidth": 1,
        "dashes": (1, 2),
    },
}


@styled()
def links(joined: Sequence[Link], models: Iterable[Model]) -> Figure:
    """A row for each linked study and an upright for each link, so that no two links cross."""
    studies = {name for link in joined for name in (link.study, link.other)}
    groups = Lineage(joined).groups(studies)
    row = {name: y for y, name in enumerate(sorted(studies, key=lambda s: (groups[s], s)))}
    cohorts = [(study, model.name) for model in models for study in model.developed_on]
    names = [_name(study, [m for s, m in cohorts if s == study]) for study in row]
    left = MARGIN + max(map(canvas.width_of, names), default=0) + 0.15
    body = _PITCH * len(row)
    sheet = Canvas(
        "Who shares data with whom",
        f"{count(len(joined), 'link')} among {count(len(row), 'study')}",
        ["A number counts the participants in both. Studies without a link are not shown."],
        height=body + 0.4,
        width=max(canvas.WIDTH, left + 3),
    )
    axes = sheet.axes(left, 0, sheet.width - left - MARGIN, body or _PITCH)
    axes.set_axis_off()
    for y, name in enumerate(names):
        sheet.text(MARGIN, _PITCH * (y + 0.5), name)
        axes.axhline(y, color=canvas.RULE, linewidth=0.4, zorder=0)
    taken = Counter[int]()
    for link in sorted(joined, key=lambda each: abs(row[each.study] - row[each.other])):
        ends = row[link.study], row[link.other]
        spanned = range(min(ends), max(ends) + 1)
        x = 1 + max(taken[y] for y in spanned)
        taken |= Counter(dict.fromkeys(spanned, x))
        style = _KINDS[link.kind]
        axes.plot([x, x], ends, **style)
        for y, is_open in zip(ends, (link.kind == "subset", False), strict=True):
            axes.plot(x, y, "o", color=style["color"], ms=5, mfc="white" if is_open else None)
        if link.shared:
            place = x, min(ends) + 0.5
            axes.annotate(
                f"{link.shared:,}", place, (4, -2.5), textcoords="offset points", size=SMALL
            )
    axes.set(xlim=(0.4, max([9, *taken.values()]) + 1), ylim=(max(len(row), 1) - 0.5, -0.5))
    sheet.legend(MARGIN, body + 0.18, axes)
    return sheet.figure


def _name(study: str, developed: Sequence[str]) -> str:
    role = f" (development data of {canvas.shortened(listed(developed), 30)})"
    return canvas.shortened(study) + role * bool(developed)
