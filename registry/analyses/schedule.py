"""Repeat a job on a crontab schedule, where there is neither cron nor systemd."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from registry.domain.errors import InvalidValue, RegistryError
from registry.store.interrupts import interrupts

try:
    from cronsim import CronSim, CronSimError
    from tzlocal import get_localzone
except ImportError:
    raise RegistryError('--cron needs cronsim: pip install ".[cron]"') from None

log = logging.getLogger(__name__)


def repeat(job: Callable[[], object], expression: str) -> None:
    """Run `job` at each time of the schedule, in local time, until KeyboardInterrupt."""
    due = next_time(expression, datetime.now(get_localzone()))
    with suppress(KeyboardInterrupt):
        log.warning("The first run is at %s.", due.isoformat(" ", "minutes"))
        while True:
            interrupts.release()
            while time.time() < due.timestamp():
                time.sleep(1)  # one long sleep would not notice that the machine was suspended
            try:
                job()
            except Exception as error:
                log.error("This run failed, and the schedule goes on. %s", error)
            due = next_time(expression, datetime.now(due.tzinfo))


def next_time(expression: str, after: datetime) -> datetime:
    """When Debian's cron would next run it, in the time zone of `after`."""
    try:
        if len(expression.split()) != 5:
            raise CronSimError("It needs five fields")
        # In the hour that autumn repeats, the next time on the clock can be one that has passed.
        times = CronSim(expression, after)
        return next(due for due in times if due.timestamp() > after.timestamp())
    except (CronSimError, StopIteration) as error:
        raise InvalidValue(
            f"'{expression}' is not a schedule. {str(error) or 'That day never comes'}. Give the "
            "minute, hour, day, month and weekday, as in '30 2 * * mon-fri' or '0 6 * * 5-7'."
        ) from None
