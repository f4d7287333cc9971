"""Calibration: observed against predicted, residuals, and the lines of many studies."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import cycle
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from registry.domain.results import StudyCalibration
from registry.domain.words import count, number
from registry.queries.snapshot import Points
from registry.report.figures import canvas, marks
from registry.report.figures.canvas import BLUE, GREY, MARGIN, SMALL, Canvas, styled
from registry.report.figures.marks import Floats, Height
from registry.report.wording import circumstances, with_term

MOST_NAMED = 24
_DEVELOPMENT = "† Not external: development data, or dependent on them."


@styled()
def agreement(result: StudyCalibration, points: Points, development: Collection[str]) -> Figure:
    """Observed against predicted, with the identity, the line and its band, smooth and means."""
    notes = [_line(result), *_caveats([result], [points], development)]
    sheet = _canvas(result, "Calibration", development, notes, height=4.45, width=6.2)
    axes = sheet.axes(0.7, 0.05, 3.8, 3.8)
    marks.agreement(axes, result, points)
    axes.set(xlabel=f"Predicted ({result.unit})", ylabel=f"Observed ({result.unit})")
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    return sheet.figure


@styled()
def residuals(result: StudyCalibration, points: Points, development: Collection[str]) -> Figure:
    """The observation less its prediction, or over it, against the prediction and against time."""
    is_log, has_time = result.scale == "log", bool(np.isfinite(points.time).any())
    height: Height = np.divide if is_log else np.subtract
    notes = list(_caveats([result], [points], development))
    sheet = _canvas(result, "Residuals", development, notes, height=3.65, width=canvas.WIDTH)
    first = sheet.axes(0.7, 0.35, 3.05 if has_time else 6.3, 2.7)
    first.set(xscale=result.scale, yscale=result.scale, xlabel=f"Predicted ({result.unit})")
    first.set_ylabel("Observed / predicted" if is_log else f"Observed − predicted ({result.unit})")
    panels = [first]
    with np.errstate(divide="ignore", invalid="ignore"):
        heights = marks.as_printed(height(points.observed, points.predicted), result.scale)
        marks.scatter(first, marks.as_printed(points.predicted, result.scale), heights, points.blq)
        marks.fit(first, result, height)
    if has_time:
        panels.append(second := sheet.axes(4, 0.35, 3.05, 2.7))
        second.set_yscale(result.scale)  # `sharey` takes over the ticks, but not the transform
        second.sharey(first)
        second.tick_params(labelleft=False)
        second.set_xlabel(f"Time ({points.time_unit or 'unit not stated'})")
        marks.scatter(second, marks.as_printed(points.time, "linear"), heights, points.blq)
    for axes in panels:
        axes.axhline(float(is_log), label="No error", **marks.IDEAL)
        canvas.graduate(axes.xaxis, *axes.get_xlim(), axes.get_xscale() == "log")
    canvas.graduate(first.yaxis, *first.get_ylim(), is_log)
    sheet.legend(0.7, 0.12, *panels)
    return sheet.figure


@styled()
def panels(
    results: Sequence[StudyCalibration], points: Sequence[Points], development: Collection[str]
) -> Figure:
    """Observed against predicted in small, for each study of one model."""
    across = 3 if len(results) in (3, 5, 6, 9) else 4 if len(results) <= 16 else 5
    pitch = (canvas.WIDTH - 0.35) / across
    side, first = pitch - 0.36, results[0]
    body = 0.3 + ceil(len(results) / across) * (side + 0.58)
    sheet = Canvas(
        f"Observed against predicted for {first.model}, study by study",
        f"{circumstances(first.prediction, first.endpoint).capitalize()}; axes differ",
        [*_slopes(first), *_caveats(results, points, development)],
        height=body + 0.25,
        stale=any(each.stale for each in results),
    )
    for place, (result, own) in enumerate(zip(results, points, strict=True)):
        left, top = 0.6 + place % across * pitch, 0.64 + place // across * (side + 0.58)
        sheet.text(left, top - 0.21, _name(result, development, int(15 * pitch)), size=SMALL)
        facts = f"slope {canvas.typeset(number(result.slope, 2))}; {result.unit}"
        sheet.text(left, top - 0.08, facts, size=SMALL - 0.5, color=GREY)
        marks.agreement(sheet.axes(left, top, side, side), result, own, marks.REDUCED)
    sheet.legend(0.6, 0.1, *sheet.figure.axes)
    sheet.text(0.3 + sheet.width / 2, body + 0.08, "Predicted", ha="center")
    sheet.text(0.2, 0.15 + body / 2, "Observed", ha="center", rotation=90, rotation_mode="anchor")
    return sheet.figure


@styled()
def lines(
    results: Sequence[StudyCalibration],
    factors: Sequence[float | None],
    development: Collection[str],
) -> Figure:
    """Each study's line over its own range. `factors` bring them to the first one's unit."""
    first = results[0]
    drawn = [(r, f) for r, f in zip(results, factors, strict=True) if f and r.curve]
    drawn.sort(key=lambda pair: pair[0].study)
    is_named, missing = len(drawn) <= MOST_NAMED, len(results) - len(drawn)
    sheet = Canvas(
        f"Calibration lines of {first.model}",
        f"{count(len(drawn), 'study')}; {circumstances(first.prediction, first.endpoint)}",
        [
            "Each line spans its own study's predictions. Dashed: the identity.",
            *_slopes(first),
            f"{_DEVELOPMENT} Its line is dotted." * any(r.study in development for r, _ in drawn),
            f"Not drawn, having no line in this unit: {count(missing, 'study')}." * bool(missing),
        ],
        height=4.2,
        width=canvas.WIDTH if is_named else 4.6,
        stale=any(each.stale for each in results),
    )
    axes = sheet.axes(0.7, 0.05, 3.55, 3.55)
    axes.set(xscale=first.scale, yscale=first.scale)
    axes.set(xlabel=f"Predicted ({first.unit})", ylabel=f"Fitted observation ({first.unit})")
    ends = []
    colours = cycle(canvas.PALETTE if is_named else [BLUE])
    for place, ((result, factor), colour) in enumerate(zip(drawn, colours, strict=False), 1):
        x, y = factor * marks.columns(result.curve, "predicted", "observed")
        is_internal = result.study in development
        dashes, alpha = ":" if is_internal else "-", 1 if is_named else 0.35
        axes.plot(x, y, dashes, color=colour, linewidth=1.1, alpha=alpha)
        if is_named:
            ends.append((x, y, colour))
            row = 0.16 + place * min(0.19, 3.5 / len(drawn))
            sheet.text(4.62, row, str(place), ha="right", size=SMALL)
            sheet.text(4.66, row, "—", color=colour, weight="bold")
            sheet.text(4.83, row, _name(result, development, 22), size=SMALL)
            sheet.text(sheet.width - MARGIN, row, _term(result, "slope"), ha="right", size=SMALL)
    if is_named:
        sheet.text(4.83, 0.14, "Study", size=SMALL, weight="bold")
        sheet.text(
            sheet.width - MARGIN, 0.14, "Slope (95% CI)", ha="right", size=SMALL, weight="bold"
        )
    marks.square(axes)
    _number(axes, ends)
    return sheet.figure


def _number(axes: Axes, curves: Sequence[tuple[Floats, Floats, str]]) -> None:
    """Each line's number sits as near to its upper end as the earlier numbers allow."""
    taken = np.array([[np.inf, np.inf]])
    for place, (x, y, colour) in enumerate(curves, 1):
        inches = axes.transData.transform(np.column_stack([x, y])) / axes.figure.dpi
        room = np.linalg.norm(inches[:, None] - taken, axis=2).min(axis=1)
        at = max(range(len(x)), key=lambda each: (min(room[each], 0.15), each))
        taken = np.vstack([taken, inches[at]])
        axes.plot(x[at], y[at], "o", ms=9.5, mfc="white", mec=colour, mew=0.8, zorder=4)
        axes.text(x[at], y[at], str(place), size=6, ha="center", va="center_baseline", zorder=5)


def _canvas(
    result: StudyCalibration,
    what: str,
    development: Collection[str],
    notes: Iterable[str],
    *,
    height: float,
    width: float,
) -> Canvas:
    size = f"{count(result.participants, 'participant')}, {count(result.samples, 'sample')}"
    subtitle = f"{size}; {circumstances(result.prediction, result.endpoint)}"
    title = f"{what} of {result.model} in {_name(result, development, len(result.study))}"
    return Canvas(title, subtitle, notes, height=height, width=width, stale=result.stale)


def _name(result: StudyCalibration, development: Collection[str], most: int) -> str:
    return canvas.shortened(result.study, most) + " †" * (result.study in development)


def _slopes(result: StudyCalibration) -> Iterator[str]:
    if result.scale == "log":
        yield "Slopes are of ln observed on ln predicted."


def _line(result: StudyCalibration) -> str:
    if result.slope is None:
        return "These data determine no line."
    what = "ln observed on ln predicted" if result.scale == "log" else "observed on predicted"
    terms = f"intercept {_term(result, 'intercept')}, slope {_term(result, 'slope')}"
    return f"Regression of {what}, with 95% CIs: {terms}."


def _term(result: StudyCalibration, name: str) -> str:
    return canvas.typeset(with_term(result, name))


def _caveats(
    results: Sequence[StudyCalibration], points: Sequence[Points], development: Collection[str]
) -> Iterator[str]:
    if any(each.study in development for each in results):
        yield _DEVELOPMENT
    if any(len(each.predicted) > marks.MOST_POINTS for each in points):
        yield "Where samples are many, darker hexagons hold more of them, on a log scale."
    if not all(len(each.predicted) for each in points):
        yield "Points are absent where the rows were purged or may not be read."
    if aside := sum(each.set_aside for each in results):
        yield f"Set aside from the fit: {count(aside, 'sample')}."
