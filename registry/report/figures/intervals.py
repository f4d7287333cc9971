"""A table whose middle column draws intervals on one axis: the frame of every forest plot."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import ceil, exp, log
from statistics import median
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from registry.domain.results import Synthesis
from registry.domain.words import unit_of
from registry.report.figures import canvas
from registry.report.figures.canvas import BLUE, GREEN, GREY, INK, MARGIN, WIDTH, Canvas
from registry.report.wording import spelled_out
from registry.text.syntheses import limits

Mark = Literal["study", "flagged", "left out", "pooled", "new setting", "heading", "remark"]

_NARROWEST_PLOT, _GAP, _HEADER = 2.6, 0.16, 0.24
_MANY_ROWS, _ROWS_A_PAGE = 38, 54
_UNWEIGHTED = 0.37
"""The area of a square that has no weight, as a share of the heaviest one's."""
_TEXT: dict[Mark, dict[str, Any]] = {
    "heading": {"weight": "bold"},
    "pooled": {"weight": "bold"},
    "left out": {"color": GREY},
    "remark": {"color": GREY, "style": "italic"},
}


@dataclass(frozen=True)
class Row:
    mark: Mark
    cells: Sequence[str] = ()
    """A name and a count before the plot; the figures and a last column after it."""
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    weight: float | None = None


BLANK = Row("remark")


@dataclass(frozen=True)
class Table:
    of: Synthesis
    """It gives the axis its meaning, its ideal and its limits."""
    header: Sequence[str]
    rows: Sequence[Row]
    _: KW_ONLY
    title: str
    subtitle: str
    notes: Sequence[str]
    stale: bool
    reference: float | None = None

    def figure(self) -> Figure:
        return self._drawn(self.rows)

    def pages(self) -> list[Figure]:
        """In even parts that each fit a sheet of paper, all with the same axis and columns."""
        total = ceil(len(self.rows) / _ROWS_A_PAGE)
        size = ceil(len(self.rows) / total)
        return [
            replace(
                self,
                title=self.title + f", part {part + 1} of {total}" * (total > 1),
                notes=self.notes if part + 1 == total else [],
            )._drawn(self.rows[part * size : (part + 1) * size])
            for part in range(total)
        ]

    def _drawn(self, shown: Sequence[Row]) -> Figure:
        of, header = self.of, Row("heading", self.header)
        name, count, figures, last = _column_widths([header, *self.rows])
        left, right = MARGIN + name + count, figures + last + MARGIN
        plot = max(WIDTH - left - right, _NARROWEST_PLOT)
        pitch = 0.2 if len(self.rows) < _MANY_ROWS else 0.15
        body = pitch * (len(shown) + 1)
        label = canvas.wrapped(_axis_label(of), plot + 2 * min(left, right) - 0.4)
        sheet = Canvas(
            self.title,
            self.subtitle,
            [*self.notes, *_key(of)],
            width=left + plot + right,
            height=_HEADER + body + 0.36 + 0.15 * len(label),
            stale=self.stale,
        )
        places = MARGIN, left - _GAP, left + plot + figures, sheet.width - MARGIN
        for line, row in enumerate([header, *shown]):
            y = _HEADER + pitch * line if line else _HEADER / 2
            for x, cell in zip(places, row.cells, strict=False):
                side = "left" if x == MARGIN else "right"
                sheet.text(x, y, cell, ha=side, **_TEXT.get(row.mark, {}))
        sheet.rule(_HEADER)
        for line, text in enumerate(label):
            sheet.text(left + plot / 2, _HEADER + body + 0.3 + 0.15 * line, text, ha="center")
        self._plot(sheet.axes(left, _HEADER, plot, body), shown, pitch)
        return sheet.figure

    def _plot(self, axes: Axes, shown: Sequence[Row], pitch: float) -> None:
        of, is_log = self.of, self.of.scale == "log"
        low, high = _extent(self.rows, [of.ideal, *(of.options["accept"] or ())], is_log)
        axes.set(xscale="log" if is_log else "linear", xlim=(low, high))
        axes.set(ylim=(len(shown) + 1, 0), yticks=[])
        axes.spines["left"].set_visible(False)
        canvas.graduate(axes.xaxis, low, high, is_log)
        _guides(axes, of, self.reference)
        heaviest = max(row.weight or 0 for row in self.rows)
        for line, row in enumerate(shown, 1):
            area = _UNWEIGHTED if row.weight is None else max(row.weight, 0) / heaviest
            _draw(axes, line, row, side=max(36 * pitch * area**0.5, 1.5))


def _column_widths(rows: Sequence[Row]) -> tuple[float, float, float, float]:
    """With their gaps. Headings and remarks have one cell, which spans the first two columns."""
    widest, spanning = [0.0] * 4, 0.0
    for row in rows:
        weight = _TEXT.get(row.mark, {}).get("weight", "normal")
        for place, cell in enumerate(row.cells):
            width = canvas.width_of(cell, weight=weight)
            if len(row.cells) == 1:
                spanning = max(spanning, width)
            else:
                widest[place] = max(widest[place], width)
    name, count, figures, last = widest
    count += 2 * _GAP
    return max(name, spanning - count), count, figures + _GAP, last and last + _GAP


def _axis_label(of: Synthesis) -> str:
    quantity = f"difference in the {of.formula}" if of.versus else of.formula
    text = spelled_out(quantity) + (f" ({unit_of(of.metric, of.unit)})" if of.unit else "")
    return text[0].upper() + text[1:]


def _key(of: Synthesis) -> Iterable[str]:
    is_log = of.scale == "log"
    if of.ideal > 0 or not is_log:
        yield f"Vertical line: {'no difference' if of.versus else 'the ideal'}, {of.ideal:g}."
    if of.options["accept"]:
        yield f"Shaded: the acceptance limits, {canvas.typeset(limits(of))}."
    if is_log:
        yield "The axis is logarithmic."


def _extent(
    rows: Sequence[Row], guides: Sequence[float | None], is_log: bool
) -> tuple[float, float]:
    """Wide enough for every estimate and guide, but one vast interval does not squash the rest."""

    def placed(values: Iterable[float | None]) -> list[float]:
        stated = [v for v in values if v is not None and (v > 0 or not is_log)]
        return [log(v) for v in stated] if is_log else stated

    points = placed([*(row.estimate for row in rows), *guides]) or [0.0]
    arms = [ends for row in rows if len(ends := placed([row.lower, row.upper])) == 2]
    usual = median([upper - lower for lower, upper in arms] or [0])
    reach = max(max(points) - min(points), 1.5 * usual)
    everything = points + [end for ends in arms for end in ends]
    low, high = max(min(everything), min(points) - reach), min(max(everything), max(points) + reach)
    air = 0.04 * (high - low) or 1
    return (exp(low - air), exp(high + air)) if is_log else (low - air, high + air)


def _guides(axes: Axes, of: Synthesis, reference: float | None) -> None:
    low, high = axes.get_xlim()
    if accept := of.options["accept"]:
        lower, upper = accept
        ends = low if lower is None else max(lower, low), high if upper is None else upper
        axes.axvspan(*ends, color=GREEN, alpha=0.09, linewidth=0)
        for limit in (each for each in accept if each is not None and low < each < high):
            axes.axvline(limit, color=GREEN, linewidth=0.6, linestyle=(0, (4, 2)))
    if low < of.ideal < high:
        axes.axvline(of.ideal, color=GREY, linewidth=0.6)
    if reference is not None:
        axes.axvline(reference, color=BLUE, linewidth=0.8, linestyle=":")


def _draw(axes: Axes, y: float, row: Row, side: float) -> None:
    low, high = axes.get_xlim()
    colours = {"pooled": BLUE, "new setting": BLUE, "left out": GREY, "flagged": canvas.VERMILION}
    colour = colours.get(row.mark, INK)
    if row.lower is not None and row.upper is not None:
        ends = max(row.lower, low), min(row.upper, high)
        if row.mark == "pooled" and row.estimate is not None:
            corners = [ends[0], row.estimate, ends[1], row.estimate], [y, y - 0.36, y, y + 0.36]
            axes.fill(*corners, color=colour, linewidth=0.4, zorder=3)
        else:
            width, alpha = (4, 0.45) if row.mark == "new setting" else (0.9, 1)
            axes.plot(ends, [y, y], color=colour, solid_capstyle="butt", lw=width, alpha=alpha)
        for end, arrow, is_cut in ((low, "<", row.lower < low), (high, ">", row.upper > high)):
            if is_cut:
                axes.plot(end, y, arrow, color=colour, markersize=4, clip_on=False)
    if row.estimate is not None and row.estimate > low and row.mark != "pooled":
        face = "white" if row.mark == "left out" else colour
        axes.plot(row.estimate, y, "s", color=colour, markersize=side, mfc=face, mew=0.7)
