"""A calibration in words. It never reads the slope alone, nor a wide interval as agreement."""

from collections.abc import Iterator

from registry.domain.study_results import Calibration, FittedPoint
from registry.domain.words import p_value
from registry.stats.study.diagnostics import SIGNIFICANT


def reading(result: Calibration) -> Iterator[str]:
    if result.intercept is None or result.slope is None:
        return
    unit = f" {result.unit}" if result.unit else ""
    lowest, highest = result.curve[0], result.curve[-1]
    slope = f"{'−' if result.slope < 0 else '+'} {abs(result.slope):.3g}"
    line = (
        f"log scale, ln observed = {result.intercept:.3g} {slope} × ln predicted"
        if result.scale == "log"
        else f"concentration scale, observed = {result.intercept:.3g} {slope} × predicted"
    )
    yield (
        f"On the {line}, on average. The data support this for predictions from "
        f"{_amount(lowest.predicted)} to {_amount(highest.predicted)}{unit}."
    )
    if result.scale == "log":
        yield "On this scale a fitted observation is a geometric mean."
    yield _bias(lowest, unit)
    yield _bias(highest, unit)
    if result.curvature_p is not None and result.curvature_p < SIGNIFICANT:
        yield "The relationship is curved, so the true bias at either end may differ from this."
    if result.joint_p is None:
        yield "These data cannot test the line against the ideal one, with intercept 0 and slope 1."
    elif result.joint_p < SIGNIFICANT:
        yield (
            f"The line differs from the ideal one, with intercept 0 and slope 1 "
            f"({p_value(result.joint_p)}). Whether that matters depends on the dosing decision."
        )
    else:
        yield (
            "The joint test does not tell the line from the ideal one "
            f"({p_value(result.joint_p)}). "
            "That is no proof of good calibration: the intervals show what remains plausible."
        )
    yield (
        "The line describes the average: it does not show that individual errors are small or "
        "that prediction intervals hold. Using it to adjust predictions would make a new model."
    )


def _bias(point: FittedPoint, unit: str) -> str:
    bias = point.observed_minus_predicted
    fitted = f"At a prediction of {_amount(point.predicted)}{unit} the fitted observation is"
    if point.observed is None or bias is None:
        return f"{fitted} undefined."
    if bias == 0:
        return f"{fitted} the same."
    fitted += f" {_amount(point.observed)}{unit}"
    size = f"{_amount(abs(bias))}{unit} {'above' if bias > 0 else 'below'} the prediction"
    if point.ci_lower is None or point.ci_upper is None:
        return f"{fitted}, {size}."
    fitted += f" (95% CI {_amount(point.ci_lower)} to {_amount(point.ci_upper)})"
    if point.ci_lower <= point.predicted <= point.ci_upper:
        return f"{fitted}, {size}; the direction of the bias there is uncertain."
    return f"{fitted}, {size}, which is {'under' if bias > 0 else 'over'}prediction."


def _amount(concentration: float) -> str:
    return f"{concentration:,.0f}" if 1e3 <= abs(concentration) < 1e9 else f"{concentration:.3g}"
