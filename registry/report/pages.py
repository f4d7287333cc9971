"""HTML from templates, which the report and the website share."""

from base64 import b64encode
from datetime import date

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from registry.bundled import __version__
from registry.domain import cells, words
from registry.domain.results import Result, Synthesis
from registry.queries.snapshot import Snapshot
from registry.report import wording
from registry.report.figures import choice
from registry.report.figures.calibrations import MOST_NAMED
from registry.report.figures.canvas import render
from registry.report.figures.forests import forest_pages
from registry.report.figures.links import links
from registry.report.grid import grids
from registry.report.methods import methods
from registry.report.outline import Outline
from registry.text import studies, syntheses

_SCREEN_DPI = 170

_HELPERS = (
    *(words.count, words.listed, words.number, words.p_value, words.percent, words.span),
    *(words.decimals_of, words.with_interval, words.with_unit, words.unit_of, cells.cell),
    *(syntheses.title, syntheses.coverage, syntheses.limits, syntheses.method),
    *(syntheses.heterogeneity, syntheses.column_decimals, syntheses.as_reported),
    *(wording.opening, wording.remarks, wording.exclusions, wording.broken_rules),
    *(wording.circumstances, wording.spelled_out, wording.uncertainty, wording.with_term),
    *(wording.chosen_options, choice.names_for, grids, methods),
)


def templates(*packages: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(each) for each in (*packages, "registry.report")])
    environment = Environment(
        loader=loader,
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {helper.__name__: helper for helper in _HELPERS} | {
        "version": __version__,
        "SIGNS": studies.SIGNS,
        "STALE": wording.STALE,
        "MOST_NAMED": MOST_NAMED,
    }
    return environment


def document(
    snapshot: Snapshot, heading: str | None = None, as_of: str | date | None = None
) -> str:
    """The whole report. It fetches nothing and runs no script."""
    outline, environment = Outline(snapshot), templates()
    environment.globals["to"] = _OneFile(outline)
    return environment.get_template("report.html").render(
        outline=outline, heading=heading, as_of=as_of
    )


class _OneFile:
    """Where links lead and figures come from. The website has its own answers."""

    is_live = False

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._models = {each.model.name: each.model.id for each in outline.chapters}
        featured = (result for each in outline.chapters for _, result in each.featured)
        self._shown = {each.id for each in (*featured, *outline.comparisons)}

    def model(self, name: str) -> str | None:
        return f"#id{self._models[name]}" if name in self._models else None

    def study(self, name: str) -> None:
        return None

    def stored(self, id: int) -> str | None:
        return f"#id{id}" if id in self._shown else None

    def figures(self, result: Result, name: str) -> list[str]:
        if isinstance(result, Synthesis) and name == "forest":
            return [_embedded(each) for each in forest_pages(result)]
        return [_embedded(choice.drawn(self._outline.snapshot, result, name))]

    def sharing(self) -> str:
        return _embedded(links(self._outline.links, self._outline.catalogue.models))


def _embedded(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(render(figure, 'svg', _SCREEN_DPI)).decode()}"
