"""The `--plot` and `--figure` that several commands take."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from registry.cli.options import opened
from registry.cli.output import after_commit, say
from registry.domain.errors import InvalidValue

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SYNTHESIS_FIGURES = ("forest", "leave-one-out", "history")
CALIBRATION_FIGURES = ("calibration", "residuals", "lines", "panels")


def _figure_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Checked before the command stores anything."""
    if path:
        from registry.report.figures.canvas import format_of

        try:
            format_of(path)
        except InvalidValue as error:
            raise click.BadParameter(str(error)) from None
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InvalidValue(f"{path} cannot be written. Name a folder that you may write to.")
    return path


def _with_plot(ctx: click.Context, param: click.Parameter, figure: str | None) -> str | None:
    if figure and not ctx.params["plot"]:
        raise click.UsageError("--figure says what --plot draws. Give --plot FILE too.")
    return figure


plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_figure_file,
    is_eager=True,
    help="Also draw it, as .svg, .pdf or .png.",
)


def figure_option(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    about = "What --plot draws; by default, the first that applies."
    return click.option("--figure", type=click.Choice(names), callback=_with_plot, help=about)


def plot_result(result: Any, path: Path | None, figure: str | None = None) -> None:
    """Draw a stored result, or the list of them that a comparison gives."""
    if path:
        from registry.report import comparison, draw

        with after_commit(f"{path} was not written"):
            is_many = isinstance(result, Sequence)
            write_figure(comparison(result) if is_many else draw(opened(), result, figure), path)


def write_figure(figure: "Figure", path: Path) -> None:
    from registry.report import save

    save(figure, path)
    say(f"Wrote {path}.", err=True)
