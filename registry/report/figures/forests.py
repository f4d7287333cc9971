"""A synthesis: its studies and strata, its refits, its past, and one model against another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from registry.domain.errors import InvalidValue
from registry.domain.results import StudyRow, Synthesis
from registry.domain.words import (
    Estimated,
    count,
    listed,
    number,
    p_value,
    percent,
    span,
    unit_of,
    with_interval,
    with_unit,
)
from registry.report import wording
from registry.report.figures.canvas import shortened, styled, typeset
from registry.report.figures.intervals import BLANK, Mark, Row, Table
from registry.text.syntheses import column_decimals, coverage, heterogeneity, limits, method, title

_LONGEST_HISTORY = 60
_WHOLE = "Pooled"


@styled()
def forest(result: Synthesis) -> Figure:
    """Each study beside the pooled result. A refused pool shows its studies and no diamond."""
    return _forest(result).figure()


@styled()
def forest_pages(result: Synthesis) -> list[Figure]:
    """The forest, in as many parts as it takes to print it legibly."""
    return _forest(result).pages()


@styled()
def comparison(results: Sequence[Synthesis]) -> Figure:
    """Model against model: for each pair, the differences within studies and their pool."""
    first = results[0]
    if len({(each.metric, each.unit) for each in results}) > 1 or not first.versus:
        raise InvalidValue("Give the results of one comparison, in one unit: state --unit.")
    if len(results) == 1:
        return forest(first)
    decimals, rows = max(map(column_decimals, results)), list[Row]()
    for each in results:
        pair = f"{shortened(each.model)} minus {shortened(each.versus or '')}"
        rows += [BLANK] * bool(rows) + [Row("heading", [pair]), *_body(each, decimals)]
    notes = dict.fromkeys(note for each in results for note in (*_method(each), *_left_out(each)))
    models = dict.fromkeys(name for each in results for name in (each.model, each.versus) if name)
    return Table(
        first,
        _header(first, "Study", "n", "Weight"),
        rows,
        title=f"{first.metric} of {listed(models)}, pair by pair",
        subtitle="Differences on the same samples, within each study; "
        + wording.circumstances(first.prediction, first.endpoint),
        notes=[*notes, *_key(first, rows)],
        stale=any(each.stale for each in results),
    ).figure()


@styled()
def leave_one_out(result: Synthesis) -> Figure:
    """The pool refitted without each of its studies in turn."""
    if not result.leave_one_out:
        raise InvalidValue(
            "These studies were not pooled, so none can be left out. Draw the forest."
        )
    decimals = column_decimals(result)
    rows = [
        _row(
            "flagged" if each.influential else "study",
            shortened(each.study) + " *" * each.influential,
            "",
            each,
            decimals,
            number(each.tau2),
        )
        for each in result.leave_one_out
    ]
    whole = _row("pooled", "All studies", "", result, decimals, number(result.tau2))
    is_flagged = any(each.influential for each in result.leave_one_out)
    return Table(
        result,
        _header(result, "Without", "", "τ²"),
        [*rows, BLANK, whole],
        title=title(result),
        subtitle="Leaving out one study at a time",
        notes=[
            "* Influential, by Cook's distance." * is_flagged,
            f"τ² is on the {result.scale} scale." * (result.scale != "identity"),
            "Dotted line: all studies.",
        ],
        stale=result.stale,
        reference=result.estimate,
    ).figure()


@styled()
def history(timeline: Sequence[tuple[str, Synthesis]]) -> Figure:
    """A cumulative forest plot: a row for each answer that the registry has given."""
    (since, latest), rows = timeline[-1], []
    for at, each in timeline[-_LONGEST_HISTORY:]:
        when, k, level = at[:16].replace("T", " "), str(each.k), each.options["level"]
        mark: Mark = "pooled" if at == since else "study"
        if each.status == "refused":
            rows.append(Row("left out", [when, k, "not pooled"]))
        elif (each.unit, level) != (latest.unit, latest.options["level"]):
            figures = with_unit(typeset(with_interval(each)), unit_of(each.metric, each.unit))
            rows.append(Row("left out", [when, k, f"{figures}, at {percent(level)}"]))
        else:
            rows.append(_row(mark, when, k, each, column_decimals(latest), each.verdict or ""))
    earlier = len(timeline) - len(rows)
    return Table(
        latest,
        _header(latest, "Since (UTC)", "Studies", "Verdict" * any(e.verdict for _, e in timeline)),
        rows,
        title=title(latest),
        subtitle="The pooled result as the evidence changed",
        notes=[
            "Each row replaced the one above it.",
            f"Not shown: {count(earlier, 'earlier result')}." * bool(earlier),
        ],
        stale=latest.stale,
    ).figure()


def _forest(result: Synthesis) -> Table:
    rows = list(_body(result, column_decimals(result)))
    return Table(
        result,
        _header(result, "Study", "n", "Weight" * result.pooled_anything),
        rows,
        title=title(result),
        subtitle=_outcome(result),
        notes=[*_method(result), *_details(result), *_left_out(result), *_key(result, rows)],
        stale=result.stale,
    )


def _header(result: Synthesis, name: str, size: str, last: str) -> list[str]:
    figure = "Difference" if result.versus else "Estimate"
    return [name, size, f"{figure} ({percent(result.options['level'])} CI)", last]


def _body(result: Synthesis, decimals: int) -> Iterator[Row]:
    # Beside a whole that was pooled, the weights are those of the whole.
    weights = {row.study: row.weight for row in result.studies if row.weight is not None}
    for stratum in result.strata:
        yield Row("heading", [shortened(f"{result.options['by']}: {stratum.stratum}")])
        for row in stratum.studies:
            yield _study(replace(row, weight=weights.get(row.study, row.weight)), decimals)
        yield from _pooled(stratum, "Stratum", decimals)
        yield BLANK
    if result.studies and not result.strata:
        yield from (_study(row, decimals) for row in result.studies)
        yield BLANK
    yield from _pooled(result, "All strata" if result.strata else _WHOLE, decimals)
    if shown := [each for each in result.left_out if each.estimate is not None]:
        yield BLANK
        for each in shown:
            figure = typeset(number(each.estimate, decimals))
            name = f"{shortened(each.study)} (left out)"
            yield Row("left out", [name, "", figure], each.estimate)


def _study(row: StudyRow, decimals: int) -> Row:
    share = "" if row.weight is None else typeset(f"{row.weight:.1f}%")
    made = _row("study", shortened(row.study), _size(row.participants), row, decimals, share)
    return replace(made, weight=row.weight)


def _pooled(result: Synthesis, name: str, decimals: int) -> Iterator[Row]:
    if result.status == "refused":
        yield Row("remark", ["Not pooled" if name == _WHOLE else f"{name} not pooled"])
        return
    yield _row("pooled", name, _size(result.participants), result, decimals, "")
    if result.pi_lower is not None:
        ends = result.pi_lower, result.pi_upper
        yield Row("new setting", ["New setting", "", typeset(span(*ends, decimals))], None, *ends)


def _row(mark: Mark, name: str, size: str, of: Estimated, decimals: int, last: str) -> Row:
    cells = name, size, typeset(with_interval(of, decimals)), last
    return Row(mark, cells, of.estimate, of.ci_lower, of.ci_upper)


def _size(participants: int | None) -> str:
    return f"{participants:,}" if participants else ""


def _outcome(result: Synthesis) -> str:
    if result.status == "refused":
        return f"Not pooled: {wording.broken_rules(result)}. Each figure stands for its own study."
    verdict = result.verdict and f" Verdict against {typeset(limits(result))}: {result.verdict}."
    return f"Pooled from {coverage(result)}.{verdict or ''}"


def _method(result: Synthesis) -> Iterator[str]:
    if result.status == "pooled":
        yield f"Method: {method(result)}."
    if (overlap := result.options["overlap"]) != "refuse":
        yield f"Studies that share participants: {overlap}."
    if result.variances not in (None, "own"):
        yield "Smoothing shapes the weights; each study's interval is its own."


def _details(result: Synthesis) -> Iterator[str]:
    if spread := heterogeneity(result):
        yield f"Heterogeneity: {spread}."
    if result.strata_test:
        yield f"Between strata: {p_value(result.strata_test.p)}."
    if result.strata:
        yield f"The strata {'were planned' if result.planned else 'are post hoc'}."
    if result.strata and result.pooled_anything:
        within = "all strata" if result.status == "pooled" else "each stratum"
        yield f"Weights add up to 100% over {within}."


def _left_out(result: Synthesis) -> Iterator[str]:
    for rule in dict.fromkeys(each.rule for each in result.left_out):
        names = (shortened(each.study) for each in result.left_out if each.rule == rule)
        yield f"Left out by the rule ‘{rule}’: {listed(names)}."


def _key(result: Synthesis, rows: Sequence[Row]) -> Iterator[str]:
    yield "n: participants."
    if any(row.weight for row in rows):
        yield "A square's area follows its weight."
    if any(row.mark == "new setting" for row in rows):
        yield f"New setting: the {percent(result.options['level'])} prediction interval."
