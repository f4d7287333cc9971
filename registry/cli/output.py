"""Results go to standard output; notes, progress and errors to standard error."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from registry.domain.errors import RegistryError
from registry.store.interrupts import interrupts
from registry.text.layout import page

REFUSED, INTERRUPTED = 3, 130
_QUIET_SECONDS = 2

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def emit(result: Any, as_json: bool, text: str | None = None) -> None:
    """Print a result, or a list of them; `text` stands in for its own wording."""
    with after_commit("it could not be printed"):
        if as_json:
            say(json.dumps(result, default=_as_dict, allow_nan=False, ensure_ascii=False))
        else:
            say(page([repr(result) if text is None else text]))


def say(text: str, *, err: bool = False) -> None:
    """Print a line. That nobody reads it, as after `| head`, is no failure."""
    try:
        click.echo(text, err=err)
    except OSError as error:
        # Or what is left in the buffer would fail again on the way out, and set the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2 if err else 1)
        if not (err or isinstance(error, BrokenPipeError)):
            raise


@contextmanager
def after_commit(mishap: str) -> Iterator[None]:
    """A command that has stored its work does not fail for what goes wrong in showing it."""
    try:
        yield
    except (OSError, RegistryError, KeyboardInterrupt) as error:
        if not interrupts.has_committed:
            raise
        say(f"The result is stored, but {mishap}. {_explained(error)}", err=True)


def _explained(error: BaseException) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return page([f"{place}{error.strerror or error}."])
    return page([str(error) or "Interrupted."])


def _as_dict(result: Any) -> Any:
    return result.as_dict() if hasattr(result, "as_dict") else vars(result)


class _Progress(logging.Handler):
    """Warnings at once; progress only when the work is slow, and then every few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._last = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or time.monotonic() - self._last > _QUIET_SECONDS:
            say(page([record.getMessage()]), err=True)
            self._last = time.monotonic()


@contextmanager
def reporting() -> Iterator[None]:
    """Show progress, and turn a failure that the user can mend into a message."""
    logger, handler = logging.getLogger("registry"), _Progress()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    interrupts.has_committed = False
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly on this one
    except (OSError, RegistryError) as error:
        raise click.ClickException(_explained(error)) from error
    except KeyboardInterrupt:
        stored = "What it had finished is" if interrupts.has_committed else "Nothing was"
        say(f"Interrupted. {stored} stored.", err=True)
        raise click.exceptions.Exit(INTERRUPTED) from None
    finally:
        logger.removeHandler(handler)
