"""Commands that verify, copy and purge."""

import sys
from pathlib import Path

import click

from registry.cli.options import opened
from registry.cli.output import emit, json_option

_path = click.argument("path", type=click.Path(path_type=Path))


@click.command()
@click.option("--head", metavar="HASH", help="A head noted earlier, which must be in the chain.")
@click.option("--no-replay", is_flag=True, help="Check the hashes, but compute nothing again.")
@json_option
def verify(head: str | None, no_replay: bool, as_json: bool) -> None:
    """Check the audit chain and every hash, and replay stored results. Exit 1 names the faults."""
    result = opened().verify(head=head, replay=not no_replay)
    emit(result, as_json)
    if not result.ok:
        raise click.exceptions.Exit(1)


@click.command()
@_path
@click.option("--with-rows", is_flag=True, help="Put the participants' rows in the copy.")
@click.option("--synthesis", metavar="ID", help="Write one synthesis, with an R script.")
@click.option("--summaries", is_flag=True, help="Write study-level figures for another registry.")
@click.option("--model", multiple=True, help="With --summaries, only this model. Repeatable.")
@click.option("--study", multiple=True, help="With --summaries, only this study. Repeatable.")
@json_option
def export(
    path: Path,
    with_rows: bool,
    synthesis: str | None,
    summaries: bool,
    model: tuple[str, ...],
    study: tuple[str, ...],
    as_json: bool,
) -> None:
    """Write a new folder: a copy of the registry, a site's summaries, or one synthesis."""
    if [with_rows, summaries, synthesis is not None].count(True) > 1:
        raise click.UsageError("Choose one of --with-rows, --synthesis and --summaries.")
    if (model or study) and not summaries:
        raise click.UsageError("--model and --study go with --summaries.")
    if summaries:
        emit(opened().export_summaries(path, model=model, study=study), as_json)
    elif synthesis is not None:
        emit(opened().export_synthesis(path, synthesis), as_json)
    else:
        emit(opened().export(path, with_rows=with_rows), as_json)


@click.command()
@_path
@json_option
@click.pass_obj
def restore(location: str, path: Path, as_json: bool) -> None:
    """Load an exported copy into a new file, an empty database or an empty registry."""
    from registry.api import Registry

    emit(Registry.restore(location, path), as_json)


@click.command()
@click.argument("study")
@click.option("--reason", required=True, help="Why; the audit log keeps it.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@json_option
def purge(study: str, reason: str, yes: bool, as_json: bool) -> None:
    """Remove a study's participant rows for good. Its stored results stay, and stay poolable.

    It exits with 1 while the deleted rows are still in the database's files, and says what to do.
    """
    registry = opened()
    if not yes and sys.stdin and sys.stdin.isatty():
        question = f"Remove the participant rows of {study}? This cannot be undone."
        click.confirm(question, abort=True, err=True)
    result = registry.purge(study, reason=reason)
    emit(result, as_json)
    if result.rows_remain:
        raise click.exceptions.Exit(1)
