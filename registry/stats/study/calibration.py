"""Do observations agree with predictions in level and in scale, across the range?"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from registry.domain.errors import InvalidValue
from registry.domain.metrics import Metric
from registry.domain.study_results import (
    Calibration,
    CalibrationRange,
    CalibrationScale,
    FittedPoint,
    check_scale,
)
from registry.stats.scales import Floats
from registry.stats.study import cautions, notes
from registry.stats.study.clustered import Clustered
from registry.stats.study.diagnostics import Diagnostics, local_line
from registry.stats.study.line import INTERCEPT, SLOPE, Line, line_can_use, with_log_line
from registry.stats.study.reading import reading
from registry.stats.study.regression import Fit
from registry.stats.study.rounding import defined, gap
from registry.stats.study.samples import Samples, numbers

_CURVE_POINTS = 21


@np.errstate(all="ignore")
def calibrate(
    *,
    predicted: ArrayLike,
    observed: ArrayLike,
    participants: ArrayLike | None = None,
    scale: CalibrationScale = "linear",
    ranges: ArrayLike | None = None,
    at: ArrayLike = (),
    unit: str | None = None,
    blq: ArrayLike | None = None,
    lloq: ArrayLike | None = None,
) -> Calibration:
    """Regress observations on predictions, with errors clustered by participant.

    Without `participants`, each sample is from another person. `ranges` are the cut points between
    ranges of the prediction (thirds by default), and `at` the predictions at which to give the
    fitted observation; both are concentrations on either scale. Samples marked `blq` enter the
    log line as censored where `lloq` gives their limit, and the linear one as that line expects.
    """
    check_scale(scale)
    log = scale == "log"
    asked = _concentrations("at", at)
    if log and np.any(asked <= 0):
        raise InvalidValue("On the log scale, give positive predictions for at.", "at")
    cuts = None if ranges is None else np.unique(_concentrations("ranges", ranges))
    samples = Samples.of(
        predicted=predicted, observed=observed, participants=participants, blq=blq, lloq=lloq
    )
    samples = samples if log else with_log_line(samples)
    usable = line_can_use(samples, log=log)
    used = samples[usable]
    slope = Metric(name="slope", quantity="log-line" if log else "line", aggregate="slope")
    result = Calibration(
        scale=scale,
        unit=unit,
        participants=used.participants.present,
        samples=len(used),
        set_aside=len(samples) - len(used),
        blq=int(samples.blq.sum()),
        censored=int(used.blq.sum()),
        blq_predicted_below=samples.blq_predicted_below,
        supported_lower=float(used.predicted.min()) if used else None,
        supported_upper=float(used.predicted.max()) if used else None,
        ranges=_ranges(used, cuts) if used else (),
        notes=(*notes.study_notes(samples), *notes.set_aside_notes(slope, samples, usable)),
    )
    if cautions.is_too_censored(slope, samples, usable):
        why = notes.why_unreliable(slope, "censoring", samples, usable)
        result = replace(result, caution="censoring", notes=(why, *result.notes))
    line = Line(used, log)
    if line.fit is None:
        return replace(result, notes=(*result.notes, notes.NO_LINE), reading=(notes.NO_LINE,))
    result = _with_line(result, line, line.fit, asked)
    return replace(result, reading=tuple(reading(result)))


def _concentrations(name: str, values: ArrayLike) -> Floats:
    concentrations = numbers(name, np.atleast_1d(values))
    if np.isnan(concentrations).any():
        raise InvalidValue(f"{name} has a missing value. Give only numbers.", name)
    return concentrations


def _with_line(result: Calibration, line: Line, fit: Fit, asked: Floats) -> Calibration:
    diagnostics = Diagnostics.of(line, fit)
    grid = line.from_axis(np.linspace(line.x.min(), line.x.max(), _CURVE_POINTS))
    fitted = tuple(_points(line, fit, asked))
    slope = fit.contrast(SLOPE)
    warnings = [*diagnostics.notes(log=line.log)]
    if np.isnan(slope.se):
        warnings.insert(0, notes.why_no_interval(result.participants, slope.df))
    warnings += [
        f"A prediction of {point.predicted:g} lies outside the data: its fit is an extrapolation."
        for point in fitted
        if point.extrapolated
    ]
    if result.censored:
        warnings.append(
            "The range means and the smooth curve use only quantified samples, "
            "so near the limit they run high."
        )
    f, df, p = map(defined, fit.test(expected=(0, 1)))
    is_classical = result.participants == result.samples and not result.censored
    return replace(
        result,
        **_coefficients(line, fit, is_classical=is_classical),
        **asdict(diagnostics),
        residual_sd=defined(fit.sd),
        joint_f=f,
        joint_df=df,
        joint_p=p,
        fitted=fitted,
        curve=tuple(_points(line, fit, grid)),
        notes=(*result.notes, *warnings),
    )


def _coefficients(line: Line, fit: Fit, *, is_classical: bool) -> dict[str, Any]:
    """The fields of a Calibration that describe its intercept and its slope."""
    fields: dict[str, Any] = {}
    for name, contrast in (("intercept", INTERCEPT), ("slope", SLOPE)):
        term = fit.contrast(contrast)
        fields[name] = term.estimate
        if term.se > 0:
            fields |= {f"{name}_se": term.se, f"{name}_df": term.df}
            fields |= _interval(name, line.for_interval(fit, contrast))
            fields |= _interval(f"cr2_{name}", term)
        if is_classical and (textbook := fit.classical(contrast)).se > 0:
            fields |= {"classical_df": textbook.df, f"classical_{name}_se": textbook.se}
            fields |= _interval(f"classical_{name}", textbook)
    return fields


def _interval(name: str, term: Clustered) -> dict[str, float]:
    lower, upper = term.interval
    return {f"{name}_ci_lower": lower, f"{name}_ci_upper": upper}


def _points(line: Line, fit: Fit, predictions: Floats) -> Iterator[FittedPoint]:
    x, y = line.x[~line.samples.blq], line.y[~line.samples.blq]
    supported = line.samples.predicted
    outside = (gap(predictions, supported.min()) < 0) | (gap(predictions, supported.max()) > 0)
    for predicted, at, is_outside in zip(
        predictions, line.to_axis(predictions), outside, strict=True
    ):
        on_line = line.for_interval(fit, [1, at])
        local = np.nan if is_outside else local_line(x, y, at)
        observed, lower, upper, smooth = line.from_axis(
            [on_line.estimate, *on_line.interval, local]
        )
        yield FittedPoint(
            predicted=float(predicted),
            observed=defined(observed),
            ci_lower=defined(lower),
            ci_upper=defined(upper),
            observed_minus_predicted=defined(gap(observed, predicted)),
            smooth=defined(smooth),
            extrapolated=bool(is_outside),
        )


def _ranges(samples: Samples, cuts: Floats | None) -> tuple[CalibrationRange, ...]:
    predicted = samples.predicted
    if cuts is None:
        thirds = np.unique(np.quantile(predicted, [1 / 3, 2 / 3], method="higher"))
        cuts = thirds[thirds > predicted.min()]
    index = np.zeros(len(samples), dtype=int)
    for cut in cuts:
        index += gap(predicted, cut) >= 0
    bounds = [min([predicted.min(), *cuts]), *cuts, max([predicted.max(), *cuts])]
    return tuple(
        _range(samples[index == band], bounds[band], bounds[band + 1])
        for band in range(len(cuts) + 1)
    )


def _range(inside: Samples, lower: float, upper: float) -> CalibrationRange:
    quantified = inside[~inside.blq]
    predicted = quantified.predicted.sum() / len(quantified)
    observed = quantified.observed.sum() / len(quantified)
    return CalibrationRange(
        lower=float(lower),
        upper=float(upper),
        participants=quantified.participants.present,
        samples=len(quantified),
        blq=len(inside) - len(quantified),
        mean_predicted=defined(predicted),
        mean_observed=defined(observed),
        observed_minus_predicted=defined(gap(observed, predicted)),
        ratio=defined(observed / predicted) if predicted > 0 else None,
    )
