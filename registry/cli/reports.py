"""Commands that show the results to people."""

from pathlib import Path

import click

from registry.cli.options import as_of_option, opened
from registry.cli.output import emit, json_option, say
from registry.domain.errors import RegistryError


@click.command()
@click.argument("model", required=False)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    help="The file to write: .html, or .xlsx for the tables. [default: report.html]",
)
@as_of_option
@click.option("--title", help="The heading of the HTML report.")
@json_option
def report(
    model: str | None, out: Path, as_of: str | None, title: str | None, as_json: bool
) -> None:
    """Write the stored results of every model, or of one, as one file that works offline."""
    from registry.report import write_report

    write_report(opened(), out, model, as_of, title)
    emit({"path": str(out)}, as_json, f"Wrote {out}.")


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option(
    "--token",
    envvar="PKREG_TOKEN",
    help="The password that readers must give; by default, a new one. "
    "Prefer PKREG_TOKEN, which other users of the machine cannot see.",
)
def serve(host: str, port: int, token: str | None) -> None:
    """Serve the registry as a read-only website, with a JSON API under /api."""
    try:
        from registry.web import run
    except ModuleNotFoundError:
        raise RegistryError('The website needs its server: pip install ".[web]"') from None
    run(opened(), host, port, token, lambda link: say(f"Serving {link} until Ctrl-C."))
