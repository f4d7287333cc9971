"""A user's words, turned into an analysis of registered things."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

from registry.domain.analysis import Analysis, Kind
from registry.domain.catalogue import Catalogue
from registry.domain.errors import InvalidValue
from registry.domain.metrics import Metric
from registry.domain.names import fold, suggestion
from registry.domain.options import SynthesisOptions
from registry.domain.records import Plan, prediction_type
from registry.domain.study_results import check_scale


def of_study(
    catalogue: Catalogue,
    kind: Kind,
    model: str,
    study: str,
    prediction: str,
    endpoint: str,
    options: Mapping[str, Any],
) -> Analysis:
    unit = options.get("unit") and catalogue.units.concentration(options["unit"]).name
    return Analysis(
        kind=kind,
        model=catalogue.models[model].name,
        study=catalogue.studies[study].name,
        prediction=prediction_type(prediction),
        endpoint=fold(endpoint),
        options={name: value for name, value in {**options, "unit": unit}.items() if value},
    )


def calibration_options(
    scale: str, ranges: Iterable[float] | None, at: Iterable[float] | float | None
) -> dict[str, Any]:
    check_scale(scale)
    cuts = tuple(sorted({float(each) for each in (() if ranges is None else ranges)}))
    points = () if at is None else tuple(map(float, at if isinstance(at, Iterable) else [at]))
    if not all(map(isfinite, cuts + points)):
        raise InvalidValue("The ranges, and the predictions to fit at, must be finite numbers.")
    return {"scale": None if scale == "linear" else scale, "ranges": cuts, "at": points}


def of_pool(
    catalogue: Catalogue,
    models: Sequence[str],
    metric: str,
    prediction: str,
    endpoint: str,
    given: Mapping[str, Any],
) -> Analysis:
    model, *rivals = names = [catalogue.models[name].name for name in models]
    if len(set(names)) < len(names):
        raise InvalidValue("A comparison needs different models. One is named twice.")
    if len({catalogue.models[name].analyte for name in names}) > 1:
        raise InvalidValue("These models predict different analytes, so cannot be compared.")
    definition = catalogue.metrics[metric]
    options = checked_options(SynthesisOptions.parse(given), definition, catalogue, bool(rivals))
    features = {feature for study in catalogue.studies for feature in study.features}
    for feature in (options.by, options.moderator, *(name for name, _ in options.conditions)):
        if feature and feature not in features:
            raise InvalidValue(
                f"No study has the attribute '{feature}'.{suggestion(feature, features)} "
                "See `pkreg list studies`."
            )
    return Analysis(
        kind="synthesis",
        model=model,
        rivals=tuple(rivals),
        metric=definition.name,
        prediction=prediction_type(prediction),
        endpoint=fold(endpoint),
        options=options.as_dict(),
    )


def of_plan(plan: Plan) -> Analysis:
    return Analysis(
        kind="synthesis",
        model=plan.model,
        metric=plan.metric,
        prediction=plan.prediction,
        endpoint=plan.endpoint,
        plan=plan.name,
    )


def checked_options(
    options: SynthesisOptions, metric: Metric, catalogue: Catalogue, is_difference: bool = False
) -> SynthesisOptions:
    """The options with every name in its registered form."""
    if options.overlap == "covariance" and options.method not in ("reml", "ml", "fixed"):
        raise InvalidValue("--overlap covariance needs --method reml, ml or fixed.", "method")
    if options.accept and not is_difference and metric.scale != "identity":
        low, high = options.accept
        if (high is not None and high <= 0) or (metric.scale == "logit" and (low or 0) >= 100):
            raise InvalidValue(f"No {metric.name} can lie within these limits.", "accept")

    def studies(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({catalogue.studies[name].name for name in names}))

    return replace(
        options,
        study=studies(options.study),
        exclude=studies(options.exclude),
        where=tuple(sorted({f"{fold(name)}={fold(value)}" for name, value in options.conditions})),
        by=options.by and fold(options.by),
        moderator=options.moderator and fold(options.moderator),
        unit=_pool_unit(options, metric, catalogue),
    )


def _pool_unit(options: SynthesisOptions, metric: Metric, catalogue: Catalogue) -> str | None:
    if metric.dimension in ("concentration", "log-concentration"):
        if options.accept and not options.unit:
            advice = "Give --unit too, such as --unit mg/L."
            raise InvalidValue(
                f"Limits on {metric.name} mean nothing without a unit. {advice}", "unit"
            )
        return options.unit and catalogue.units.concentration(options.unit).name
    own, asked = metric.unit_for(None), options.unit and catalogue.units[options.unit]
    # A concentration unit has no bearing on such a metric, unless limits were meant to be in it.
    if asked and asked.name != own and (options.accept or not asked.is_concentration):
        shown = f"in {own}" if own else "without a unit"
        raise InvalidValue(
            f"{metric.name} comes out {shown}, as do its limits. Drop --unit.", "unit"
        )
    return None
