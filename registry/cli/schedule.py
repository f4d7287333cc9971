"""The command that a scheduler runs."""

import gc
from functools import partial
from typing import Any

import click

from registry.cli.options import opened
from registry.cli.output import REFUSED, emit, json_option


@click.command()
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Evaluate on N processes.")
@click.option("--scheduler", metavar="ADDRESS", help="Evaluate on this Dask cluster.")
@click.option("--cron", metavar="EXPRESSION", help="Keep running on this crontab schedule.")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["change", "refusal"]),
    help="Exit with 1 if this run computed a synthesis, or 3 if it refused one. Repeatable.",
)
@json_option
def sync(cron: str | None, fail_on: tuple[str, ...], as_json: bool, **where: Any) -> None:
    """Bring every evaluation, calibration and synthesis up to date, and say what moved."""
    if where["workers"] and where["scheduler"]:
        raise click.UsageError("Choose one of --workers and --scheduler.")
    if cron is not None:
        if fail_on:
            raise click.UsageError("--fail-on sets the exit status, and --cron does not exit.")
        opened().sync_on_schedule(cron, partial(emit, as_json=as_json), **where)
        return
    gc.disable()  # one run makes millions of objects, and next to no cycles
    outcome = opened().sync(**where)
    emit(outcome, as_json)
    if outcome.failed:
        raise click.exceptions.Exit(1)
    if "refusal" in fail_on and outcome.refused:
        raise click.exceptions.Exit(REFUSED)
    if "change" in fail_on and outcome.changes:
        raise click.exceptions.Exit(1)
