"""Schedules across the changes of the clock, and clusters that go away."""

import operator
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import count, islice
from zoneinfo import ZoneInfo

import pytest

from registry import RegistryError
from registry.analyses import workers
from registry.analyses.schedule import next_time
from tests.builders import add_studies, paired
from tests.custody.filled import only_sqlite, start


@pytest.mark.parametrize(
    ("expression", "after", "expected"),
    [
        ("0 0 1 jan-dec/3 *", "01-02T00:00+01", ["04-01T00:00+02", "07-01T00:00+02"]),
        ("*/60 * * * *", "01-01T00:10+01", ["01-01T01:00+01", "01-01T02:00+01"]),
        ("30 2 * * *", "03-28T12:00+01", ["03-29T03:00+02", "03-30T02:30+02"]),
        ("30 2 * * *", "10-24T12:00+02", ["10-25T02:30+02", "10-26T02:30+01"]),
        ("30 2 * * *", "10-25T02:10+01", ["10-26T02:30+01"]),
        ("30 * * * *", "10-25T02:00+02", ["10-25T02:30+02", "10-25T02:30+01", "10-25T03:30+01"]),
        ("30 * * * *", "03-29T01:00+01", ["03-29T01:30+01", "03-29T03:30+02"]),
    ],
)
def test_steps_and_changes_of_the_clock_mean_what_they_do_to_cron(expression, after, expected):
    due = datetime.fromisoformat(f"2026-{after}").astimezone(ZoneInfo("Europe/Berlin"))
    for moment in expected:
        due = next_time(expression, due)
        assert due.isoformat(timespec="minutes") == f"2026-{moment}:00"


def test_outcomes_come_in_order_and_tasks_are_taken_as_needed():
    with ThreadPoolExecutor(2) as executor:
        outcomes = workers.in_order(executor, operator.neg, count())
        assert list(islice(outcomes, 200)) == list(range(0, -200, -1))


# A scheduler that kills its only worker, which nothing restarts, when it is given a task.
CLUSTER = """
import os, subprocess, sys
from distributed import LocalCluster, SchedulerPlugin

class Killer(SchedulerPlugin):
    def transition(self, *args, **kwargs):
        worker.kill()

with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
    options = "--no-nanny --no-dashboard --host 127.0.0.1 --local-directory".split()
    program = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    with subprocess.Popen([*program, *options, sys.argv[1]], stderr=subprocess.DEVNULL) as worker:
        cluster.wait_for_workers(1, timeout=60)
        cluster.scheduler.add_plugin(Killer())
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()
        worker.kill()
"""


@only_sqlite
def test_the_death_of_the_last_dask_worker_fails_the_run(reg, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_S", 3)
    add_studies(reg, "new")
    reg.add("predictions", paired("new"))
    with start(sys.executable, "-c", CLUSTER, tmp_path, stdin=subprocess.PIPE) as cluster:
        with pytest.raises(RegistryError, match="A worker died"):
            reg.sync(scheduler=cluster.stdout.readline().strip())
        cluster.communicate()
    assert not reg.database.is_syncing()
    assert reg.sync().evaluations == 1
