"""The marks of a calibration panel: samples, the fit and the identity."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

from registry.domain.results import StudyCalibration
from registry.queries.snapshot import Points
from registry.report.figures import canvas
from registry.report.figures.canvas import BLUE, GREY, INK, VERMILION

Floats = NDArray[np.float64]
Height = Callable[[Floats, Floats], Floats]
"""Where an observation stands on the vertical axis, given its prediction."""

FULL, REDUCED = 7, 5
"""The sizes of a panel. Its marks, and its number of ticks, follow them."""
_MOST_VECTORS, MOST_POINTS = 300, 5_000
_MOST_STEPS = 1_000
"""Along an axis. A calibration panel has about as many dots at 300 dpi."""
_DENSITY = LinearSegmentedColormap.from_list("density", ["#d9dee4", "#5f6b78"])
IDEAL: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": (0, (4, 3))}


def agreement(axes: Axes, result: StudyCalibration, points: Points, size: int = FULL) -> None:
    axes.set(xscale=result.scale, yscale=result.scale)
    x, y = as_printed(np.array([points.predicted, points.observed]), result.scale)
    scatter(axes, x, y, points.blq, size)
    fit(axes, result, lambda observed, _: observed, size)
    square(axes, size)


def as_printed(values: Floats, scale: str) -> Floats:
    """Participants' values to the precision of print; NaN where the axis has no place for one.

    They are rounded before they are drawn, since the limits of the axes would betray them too.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        places = np.log(values) if scale == "log" else values
    shown = places[np.isfinite(places)]
    extent = (np.ptp(shown) or abs(shown[0])) if shown.size else 0
    step = 2 ** np.ceil(np.log2((extent or 1) / _MOST_STEPS))
    places = np.where(np.isfinite(places), np.rint(places / step) * step, np.nan)
    return np.exp(places) if scale == "log" else places


def square(axes: Axes, size: int = FULL) -> None:
    """Both axes alike, so that the identity is the diagonal."""
    ends = (*axes.get_xlim(), *axes.get_ylim())
    low, high = min(ends), max(ends)
    axes.plot([low, high], [low, high], label="Identity", **IDEAL)
    axes.set(xlim=(low, high), ylim=(low, high))
    for axis in (axes.xaxis, axes.yaxis):
        canvas.graduate(axis, low, high, axis.get_scale() == "log", most=size)


def scatter(axes: Axes, x: Floats, y: Floats, blq: NDArray[np.bool_], size: int = FULL) -> None:
    scales: dict[str, Any] = {"xscale": axes.get_xscale(), "yscale": axes.get_yscale()}
    shown = np.isfinite(x) & np.isfinite(y)
    measured, censored = shown & ~blq, shown & blq
    style: dict[str, Any] = {"color": GREY, "rasterized": shown.sum() > _MOST_VECTORS, "zorder": 1}
    if measured.sum() > MOST_POINTS:
        density: dict[str, Any] = {"gridsize": 8 * size, "bins": "log", "cmap": _DENSITY}
        axes.hexbin(
            x[measured], y[measured], **scales, **density, mincnt=1, linewidths=0.1, rasterized=True
        )
    elif measured.any():
        alpha = float(np.clip(7 / measured.sum() ** 0.5, 0.2, 0.6))
        axes.plot(
            x[measured], y[measured], "o", ms=size / 2, mew=0, alpha=alpha, label="Sample", **style
        )
    if censored.any():
        label = "Below this limit"
        axes.plot(
            x[censored], y[censored], "v", ms=size / 2, mew=0.5, mfc="none", label=label, **style
        )


def fit(axes: Axes, result: StudyCalibration, height: Height, size: int = FULL) -> None:
    if result.curve:
        x, *fitted = columns(
            result.curve, "predicted", "observed", "ci_lower", "ci_upper", "smooth"
        )
        line, lower, upper, smooth = (height(each, x) for each in fitted)
        axes.plot(x, line, color=BLUE, linewidth=size / 4.5, label="Fitted line")
        if np.isfinite(lower).any():
            axes.fill_between(
                x, lower, upper, color=BLUE, alpha=0.16, linewidth=0, label="95% band"
            )
        axes.plot(x, smooth, color=VERMILION, linewidth=size / 5.5, dashes=(5, 1.2), label="Smooth")
    if result.ranges:
        x, y = columns(result.ranges, "mean_predicted", "mean_observed")
        hollow: dict[str, Any] = {"mfc": "white", "mec": INK, "mew": 0.9}
        axes.plot(x, height(y, x), "D", ms=size * 0.75, zorder=4, label="Range mean", **hollow)


def columns(items: Sequence[object], *names: str) -> Floats:
    return np.array([[getattr(each, name) for each in items] for name in names], float)
