"""Repeat a job on a crontab schedule, where there is neither cron nor systemd."""

import logging
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from registry.domain.errors import InvalidValue, RegistryError

try:
    from apscheduler.schedulers.blocking import BlockingScheduler  # type: ignore[import-untyped]
    from apscheduler.triggers.combining import OrTrigger  # type: ignore[import-untyped]
    from apscheduler.triggers.cron import CronTrigger  # type: ignore[import-untyped]
except ImportError:
    raise RegistryError('--cron needs APScheduler: pip install ".[cron]"') from None

log = logging.getLogger(__name__)

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")


def repeat(job: Callable[[], object], expression: str) -> None:
    """Until KeyboardInterrupt, which lets a run that is under way finish."""

    def attempt() -> None:
        try:
            job()
        except (RegistryError, OSError) as error:
            log.error("This run failed, and the schedule goes on. %s", error)

    when, scheduler = trigger(expression), BlockingScheduler()
    scheduler.add_job(attempt, when, coalesce=True, misfire_grace_time=None)
    try:
        log.warning("The first run is at %s.", _first(when).isoformat(" ", "minutes"))
        scheduler.start()
    except KeyboardInterrupt:
        if scheduler.running:
            scheduler.shutdown()


def trigger(expression: str) -> Any:
    """With cron's meaning, in local time.

    APScheduler counts weekdays from Monday, not Sunday; and given both a day of the month and a
    weekday it wants both, where cron takes either.
    """
    try:
        if len(parts := expression.lower().split()) != 5:
            raise ValueError("it needs five fields")
        minute, hour, day, month, weekday = parts
        days = {"day": day, "day_of_week": ",".join(_weekdays(weekday))}
        is_either = not (day.startswith("*") or weekday.startswith("*"))
        choices = [{name: value} for name, value in days.items()] if is_either else [days]
        when = OrTrigger([CronTrigger(minute=minute, hour=hour, month=month, **c) for c in choices])
        if not _first(when):
            raise ValueError("that day never comes")
    except ValueError as error:
        raise InvalidValue(
            f"'{expression}' is not a schedule: {error}. Give the minute, hour, day, month and "
            "weekday, as in '30 2 * * mon-fri'."
        ) from None
    return when


def _first(when: Any) -> Any:
    return when.get_next_fire_time(None, datetime.now(UTC))


def _weekdays(field: str) -> Iterator[str]:
    for part in field.replace("*", "0-7").split(","):
        numbered = re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), part)
        if not (match := re.fullmatch(r"([0-7])(?:-([0-7])(?:/([1-7]))?)?", numbered)):
            raise ValueError(f"{part} is not a weekday from 0 (Sunday) to 7, or a range of them")
        first, last = int(match[1]), int(match[2] or match[1])
        last = 7 if first > last == 0 else last
        if first > last:
            raise ValueError(f"the weekdays {part} run backwards")
        yield from _DAYS[first : last + 1 : int(match[3] or 1)]
