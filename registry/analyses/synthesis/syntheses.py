"""From proposed pools to whole results: gate, fit, strata, verdict and reading."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from registry.analyses.paired import NOT_A_FORECAST, LoadSamples
from registry.analyses.scope import Selection
from registry.analyses.synthesis import attributes, resampling
from registry.analyses.synthesis.fitting import Figures, fit
from registry.analyses.synthesis.reading import reading
from registry.analyses.synthesis.verdict import judge
from registry.domain.columns import assembled
from registry.domain.errors import InvalidValue
from registry.domain.records import INDIVIDUAL, Plan
from registry.domain.results import Ruling, Synthesis
from registry.domain.words import listed
from registry.gate.pool import Pool
from registry.gate.screening import screen


def syntheses(proposed: Sequence[tuple[Selection, Pool]], load: LoadSamples) -> Iterator[Synthesis]:
    pools = screen([pool for _, pool in proposed])
    splits = [attributes.strata(pool) for pool in pools]
    parts = screen([part for split in splits for part in split.values()])
    passed = [pool for pool in (*pools, *parts) if not pool.refusals]
    figures = dict(zip(passed, fit(passed), strict=True))
    # A verdict must not hang on the choice of variances, so both are fitted.
    judged = [pool for pool in passed if pool.options.accept]
    rivals = dict(
        zip(judged, zip(fit(judged, "own"), fit(judged, "smoothed"), strict=True), strict=True)
    )

    def result(selection: Selection, pool: Pool, whole: Pool, **extra: Any) -> Synthesis:
        made = _synthesis(selection, pool, figures.get(pool, {}), extra)
        if pool in rivals:
            alternatives = [replace(made, **each) for each in rivals[pool]]
            verdict, reason = judge(made, alternatives, whole.left_out)
            made = replace(made, verdict=verdict, verdict_reason=reason)
            made = made if verdict else replace(made, probability=None)
        return assembled(Synthesis, vars(made) | {"reading": tuple(reading(made))})

    remaining = iter(parts)
    for (selection, _), pool, split in zip(proposed, pools, splits, strict=True):
        own_parts = zip(split, islice(remaining, len(split)), strict=True)
        strata = tuple(result(selection, part, pool, stratum=name) for name, part in own_parts)
        yield result(selection, pool, pool, strata=strata, **_further(selection, pool, load))


def ruling(pool: Pool) -> Ruling:
    (pool,) = screen([pool])
    split = attributes.strata(pool)
    strata = zip(split, screen(list(split.values())), strict=True)
    return _ruling(pool, strata=tuple(_ruling(part, stratum=name) for name, part in strata))


def _ruling(pool: Pool, **extra: Any) -> Ruling:
    return Ruling(status="refused" if pool.refusals else "poolable", **_gated(pool), **extra)


def _gated(pool: Pool) -> dict[str, Any]:
    return {
        "metric": pool.metric.name,
        "unit": pool.unit,
        "k": len(pool.names),
        "studies": tuple(each.row for each in pool.candidates),
        "left_out": tuple(sorted(pool.left_out, key=lambda each: each.study)),
        "refusals": pool.refusals,
        "notes": tuple(_notes(pool)),
    }


def _synthesis(
    selection: Selection, pool: Pool, figures: Figures, extra: dict[str, Any]
) -> Synthesis:
    analysis, gated = selection.analysis, _gated(pool)
    sizes = [size for size in pool.sizes.values() if size]
    is_countable = len(sizes) == len(pool.candidates) and not (pool.dependences or pool.refusals)
    known = selection.known_before_plan
    values = gated | figures | extra
    notes = (note for part in (gated, figures, extra) for note in part.get("notes", ()))
    values["notes"] = (*notes, *_plan_notes(selection.plan, known))
    return Synthesis(
        **values,
        status="refused" if pool.refusals else "pooled",
        model=analysis.model,
        versus=analysis.rivals[0] if analysis.rivals else None,
        formula=pool.metric.formula,
        prediction=analysis.prediction,
        endpoint=analysis.endpoint,
        plan=analysis.plan,
        planned=bool(analysis.plan) and not known,
        options=pool.options.as_dict(),
        scale=pool.scale,
        ideal=0.0 if analysis.rivals else pool.metric.ideal,
        development_declared=all(model.developed_on for model in pool.fitted),
        considered=len(pool.names | {each.study for each in pool.left_out}),
        participants=sum(sizes) if is_countable else None,
    )


def _further(selection: Selection, pool: Pool, load: LoadSamples) -> dict[str, Any]:
    """What the options ask for beyond the pooled result, or the reason that it is withheld."""
    options, further, notes = pool.options, dict[str, Any](), []
    if pool.refusals:
        return {
            "notes": ["The strata are not compared, as they may not be pooled."] * bool(options.by)
        }
    if options.by:
        try:
            _, further["strata_test"] = attributes.regression(pool, options.by, as_groups=True)
        except InvalidValue as obstacle:
            notes.append(f"There is no test between the strata of {options.by}. {obstacle}")
    if options.moderator:
        try:
            terms, test = attributes.regression(pool, options.moderator)
            further |= {"moderator_terms": terms, "moderator_test": test}
        except InvalidValue as obstacle:
            notes.append(f"There is no meta-regression on {options.moderator}. {obstacle}")
    if options.bootstrap:
        further["bootstrap"], cautions = resampling.bootstrap(pool, selection, load)
        notes += cautions
    return further | {"notes": notes}


def _notes(pool: Pool) -> Iterator[str]:
    if undeclared := [model.name for model in pool.fitted if not model.developed_on]:
        yield (
            f"The development data of {listed(dict.fromkeys(undeclared))} are undeclared, so the "
            "gate cannot tell whether these studies are external."
        )
    if pool.prediction == INDIVIDUAL:
        yield NOT_A_FORECAST
    yield from pool.notes
    if pool.dependences and not pool.refusals:
        pairs = "; ".join(map(str, pool.dependences))
        yield f"The {pool.options.overlap} method allows for dependence: {pairs}."
    yield from attributes.differences(pool)
    by_note: dict[str, list[str]] = {}
    for each in pool.candidates:
        for note in each.notes:
            by_note.setdefault(note, []).append(each.name)
    yield from (f"{listed(studies)}: {note}" for note, studies in by_note.items())


def _plan_notes(plan: Plan | None, known: list[str]) -> Iterator[str]:
    if plan:
        timing = f"was written after the data of {listed(known)}" if known else "predates its data"
        yield f"This version of the plan {plan.name} {timing}."
        if plan.context:
            yield f"Context of use: {plan.context}"
