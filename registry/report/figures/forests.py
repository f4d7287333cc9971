"""Forest plots of a synthesis: its studies and strata, its refits, its past, and comparisons."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, exp, log
from statistics import median
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from registry.domain import words
from registry.domain.errors import InvalidValue
from registry.domain.records import BORROWED
from registry.domain.results import StudyRow, Synthesis
from registry.domain.words import Estimated, count, listed, number, percent, with_interval
from registry.report.figures import canvas
from registry.report.figures.canvas import BLUE, GREY, MARGIN, Canvas, shortened, styled, typeset
from registry.report.wording import broken_rules, circumstances, spelled_out
from registry.text.syntheses import column_decimals, coverage, heterogeneity, limits, method, title

_LONGEST_HISTORY = 60
_WHOLE = "Pooled"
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
    if len({(result.metric, result.unit) for result in results}) > 1 or not first.versus:
        raise InvalidValue("Give the results of one comparison, in one unit: state --unit.")
    if len(results) == 1:
        return forest(first)
    decimals, rows = max(map(column_decimals, results)), list[Row]()
    for pair in results:
        heading = f"{shortened(pair.model)} minus {shortened(pair.versus or '')}"
        rows += [BLANK, Row("heading", [heading]), *_body(pair, decimals)]
    notes = dict.fromkeys(note for pair in results for note in (*_method(pair), *_left_out(pair)))
    models = dict.fromkeys(name for pair in results for name in (pair.model, pair.versus) if name)
    subject = circumstances(first.prediction, first.endpoint)
    return Table(
        replace(first, stale=any(pair.stale for pair in results)),
        _header(first, "Study", "n", "Weight"),
        rows[1:],
        f"Differences on the same samples, within each study; {subject}",
        [*notes, *_key(first, rows)],
        title=f"{first.metric} of {listed(models)}, pair by pair",
    ).figure()


@styled()
def leave_one_out(result: Synthesis) -> Figure:
    """The pool refitted without each of its studies in turn."""
    if not result.leave_one_out:
        raise InvalidValue("These studies were not pooled, so none can be left out. Use forest.")
    decimals, rows, notes = column_decimals(result), [], []
    for refit in result.leave_one_out:
        row = _row("study", shortened(refit.study), "", refit, decimals, number(refit.tau2))
        if refit.influential:
            row = replace(row, mark="flagged", cells=[f"{row.cells[0]} *", *row.cells[1:]])
            notes = ["* Influential, by Cook's distance."]
        rows.append(row)
    rows += [BLANK, _row("pooled", "All studies", "", result, decimals, number(result.tau2))]
    if result.scale != "identity":
        notes.append(f"τ² is on the {result.scale} scale.")
    notes.append("Dotted line: all studies.")
    header, subtitle = _header(result, "Without", "", "τ²"), "Leaving out one study at a time"
    return Table(result, header, rows, subtitle, notes, reference=result.estimate).figure()


@styled()
def history(timeline: Sequence[tuple[str, Synthesis]]) -> Figure:
    """A cumulative forest plot: a row for each answer that the registry has given."""
    (since, latest), rows = timeline[-1], []
    for at, answer in timeline[-_LONGEST_HISTORY:]:
        when, k, level = at[:16].replace("T", " "), str(answer.k), answer.options["level"]
        mark: Mark = "pooled" if at == since else "study"
        if answer.status == "refused":
            rows.append(Row("left out", [when, k, "not pooled"]))
        elif (answer.unit, level) != (latest.unit, latest.options["level"]):
            unit = words.unit_of(answer.metric, answer.unit)
            figures = words.with_unit(typeset(with_interval(answer)), unit)
            rows.append(Row("left out", [when, k, f"{figures}, at {percent(level)}"]))
        else:
            rows.append(_row(mark, when, k, answer, column_decimals(latest), answer.verdict or ""))
    notes = ["Each row replaced the one above it."]
    if len(timeline) > len(rows):
        notes.append(f"Not shown: {count(len(timeline) - len(rows), 'earlier result')}.")
    has_verdict = any(answer.verdict for _, answer in timeline)
    header = _header(latest, "Since (UTC)", "Studies", "Verdict" if has_verdict else "")
    return Table(latest, header, rows, "The pooled result as the evidence changed", notes).figure()


def _forest(result: Synthesis) -> "Table":
    header = _header(result, "Study", "n", "Weight" if result.pooled_anything else "")
    rows = list(_body(result, column_decimals(result)))
    notes = [*_method(result), *_details(result), *_left_out(result), *_key(result, rows)]
    return Table(result, header, rows, _outcome(result), notes)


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
    if shown := [omitted for omitted in result.left_out if omitted.estimate is not None]:
        yield BLANK
        for omitted in shown:
            figure = typeset(number(omitted.estimate, decimals))
            name = f"{shortened(omitted.study)} (left out)"
            yield Row("left out", [name, "", figure], omitted.estimate)


def _study(row: StudyRow, decimals: int) -> Row:
    share = "" if row.weight is None else typeset(f"{row.weight:.1f}%")
    name = shortened(row.study) + (" (no interval)" if row.variance_from == BORROWED else "")
    made = _row("study", name, _size(row.participants), row, decimals, share)
    return replace(made, weight=row.weight)


def _pooled(result: Synthesis, name: str, decimals: int) -> Iterator[Row]:
    if result.status == "refused":
        yield Row("remark", ["Not pooled" if name == _WHOLE else f"{name} not pooled"])
        return
    yield _row("pooled", name, _size(result.participants), result, decimals, "")
    if result.pi_lower is not None:
        ends = result.pi_lower, result.pi_upper
        yield Row(
            "new setting", ["New setting", "", typeset(words.span(*ends, decimals))], None, *ends
        )


def _row(mark: Mark, name: str, size: str, of: Estimated, decimals: int, last: str) -> Row:
    cells = name, size, typeset(with_interval(of, decimals)), last
    return Row(mark, cells, of.estimate, of.ci_lower, of.ci_upper)


def _size(participants: int | None) -> str:
    return f"{participants:,}" if participants else ""


def _outcome(result: Synthesis) -> str:
    if result.status == "refused":
        return f"Not pooled: {broken_rules(result)}. Each figure stands for its own study."
    verdict = result.verdict and f" Verdict against {typeset(limits(result))}: {result.verdict}."
    return f"Pooled from {coverage(result)}.{verdict or ''}"


def _method(result: Synthesis) -> Iterator[str]:
    if result.status == "pooled":
        yield f"Method: {method(result)}."
    if result.options["overlap"] != "refuse":
        yield f"Studies that share participants: {result.options['overlap']}."
    if result.variances not in (None, "own"):
        yield "Smoothing shapes the weights; each study's interval is its own."
    if any(row.variance_from == BORROWED for row in result.studies):
        yield "A study with no interval is weighted by a variance borrowed from the others."


def _details(result: Synthesis) -> Iterator[str]:
    if spread := heterogeneity(result):
        yield f"Heterogeneity: {spread}."
    if result.strata_test:
        yield f"Between strata: {words.p_value(result.strata_test.p)}."
    if result.strata:
        yield f"The strata {'were planned' if result.planned else 'are post hoc'}."
    if result.strata and result.pooled_anything:
        within = "all strata" if result.status == "pooled" else "each stratum"
        yield f"Weights add up to 100% over {within}."


def _left_out(result: Synthesis) -> Iterator[str]:
    for rule in dict.fromkeys(omitted.rule for omitted in result.left_out):
        names = (shortened(omitted.study) for omitted in result.left_out if omitted.rule == rule)
        yield f"Left out by the rule ‘{rule}’: {listed(names)}."


def _key(result: Synthesis, rows: Sequence[Row]) -> Iterator[str]:
    yield "n: participants."
    if any(row.weight for row in rows):
        yield "A square's area follows its weight."
    if any(row.mark == "new setting" for row in rows):
        yield f"New setting: the {percent(result.options['level'])} prediction interval."


@dataclass(frozen=True)
class Table:
    """The frame of every forest plot: a table whose middle column draws intervals on one axis."""

    of: Synthesis
    """It gives the axis its meaning, its ideal and its limits, and says if the figure is stale."""
    header: Sequence[str]
    rows: Sequence[Row]
    subtitle: str
    notes: Sequence[str]
    title: str = ""
    """By default, that of the synthesis."""
    reference: float | None = None

    def figure(self) -> Figure:
        return self._drawn(self.rows, self.notes)

    def pages(self) -> list[Figure]:
        """In even parts that each fit a sheet of paper, all with the same axis and columns."""
        total = ceil(len(self.rows) / _ROWS_A_PAGE)
        size = ceil(len(self.rows) / total)
        return [
            self._drawn(
                self.rows[(part - 1) * size : part * size],
                self.notes if part == total else [],
                f", part {part} of {total}" if total > 1 else "",
            )
            for part in range(1, total + 1)
        ]

    def _drawn(self, shown: Sequence[Row], notes: Sequence[str], part: str = "") -> Figure:
        of, header = self.of, Row("heading", self.header)
        name, count, figures, last = _column_widths([header, *self.rows])
        left, right = MARGIN + name + count, figures + last + MARGIN
        plot = max(canvas.WIDTH - left - right, _NARROWEST_PLOT)
        pitch = 0.2 if len(self.rows) < _MANY_ROWS else 0.15
        body = pitch * (len(shown) + 1)
        label = canvas.wrapped(_axis_label(of), plot + 2 * min(left, right) - 0.4)
        sheet = Canvas(
            (self.title or title(of)) + part,
            self.subtitle,
            [*notes, *_axis_key(of)],
            width=left + plot + right,
            height=_HEADER + body + 0.36 + 0.15 * len(label),
            stale=of.stale,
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
        canvas.set_ticks(axes.xaxis, low, high, is_log)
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
    text = spelled_out(quantity) + (f" ({words.unit_of(of.metric, of.unit)})" if of.unit else "")
    return text[0].upper() + text[1:]


def _axis_key(of: Synthesis) -> Iterable[str]:
    is_log = of.scale == "log"
    if of.ideal > 0 or not is_log:
        yield f"Vertical line: {'no difference' if of.versus else 'the ideal'}, {of.ideal:g}."
    if of.options["accept"]:
        yield f"Shaded: the acceptance limits, {typeset(limits(of))}."
    if is_log:
        yield "The axis is logarithmic."


def _extent(
    rows: Sequence[Row], guides: Sequence[float | None], is_log: bool
) -> tuple[float, float]:
    """Wide enough for every estimate and guide, but one vast interval does not squash the rest."""

    def placed(values: Iterable[float | None]) -> list[float]:
        stated = [value for value in values if value is not None and (value > 0 or not is_log)]
        return list(map(log, stated)) if is_log else stated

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
        axes.axvspan(*ends, color=canvas.GREEN, alpha=0.09, linewidth=0)
        for limit in (end for end in accept if end is not None and low < end < high):
            axes.axvline(limit, color=canvas.GREEN, linewidth=0.6, linestyle=(0, (4, 2)))
    if low < of.ideal < high:
        axes.axvline(of.ideal, color=GREY, linewidth=0.6)
    if reference is not None:
        axes.axvline(reference, color=BLUE, linewidth=0.8, linestyle=":")


def _draw(axes: Axes, y: float, row: Row, side: float) -> None:
    low, high = axes.get_xlim()
    colours = {"pooled": BLUE, "new setting": BLUE, "left out": GREY, "flagged": canvas.VERMILION}
    colour = colours.get(row.mark, canvas.INK)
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
