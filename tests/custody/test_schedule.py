import configparser
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest

from registry import InvalidValue, Registry, RegistryError
from registry.analyses import calibration
from registry.analyses.schedule import next_time
from registry.analyses.workers import processes
from tests.builders import add, add_studies, estimate, link, paired
from tests.custody.filled import PKREG, only_sqlite, start

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def new_figure(reg):
    add_studies(reg, "new")
    add(reg, "estimates", estimate("new", 1.0))


def new_rows(reg, studies=3):
    add_studies(reg, *(names := [f"new{number}" for number in range(studies)]))
    for name in names:
        reg.add("predictions", paired(name))


def results(reg):
    columns = {"evaluations": "estimate", "calibrations": "slope", "syntheses": "estimate"}
    return [
        [(row["id"], row[name]) for row in reg.rows(kind).rows] for kind, name in columns.items()
    ]


@only_sqlite
def test_local_workers_give_the_same_results(reg, pkreg, backend, location):
    new_rows(reg)
    (alone := Registry.open(backend.copy(location))).sync()
    assert pkreg("sync", "--workers", 2, "--json").json["evaluations"] == 3
    assert results(reg) == results(alone)


@only_sqlite
def test_a_worker_that_dies_gives_a_clear_error_and_stores_nothing(reg):
    new_rows(reg, 1)
    before = results(reg)
    with processes(1) as pool:
        pool.submit(os._exit, 1)
        with pytest.raises(RegistryError, match="A worker died"):
            reg.sync(pool)
    assert (results(reg), reg.rows("runs").rows[-1]["status"]) == (before, "interrupted")
    assert reg.sync().evaluations == 1


# A scheduler that kills the worker of the first task to finish, while the others are under way.
CLUSTER = """
import os, sys
from distributed import Client, LocalCluster, SchedulerPlugin

class Killer(SchedulerPlugin):
    killed = False
    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if finish == "memory" and not Killer.killed:
            Killer.killed = True
            os.kill(pids[worker], 9)

with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                  worker_dashboard_address="127.0.0.1:0", local_directory=sys.argv[1]) as cluster:
    with Client(cluster) as client:
        pids = client.run(os.getpid)
    cluster.scheduler.add_plugin(Killer())
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
    print(Killer.killed)
"""


@only_sqlite
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(
    reg, backend, location, tmp_path
):
    new_rows(reg, 6)
    (alone := Registry.open(backend.copy(location))).sync()
    with start(sys.executable, "-c", CLUSTER, tmp_path, stdin=subprocess.PIPE) as cluster:
        address = cluster.stdout.readline().strip()
        with start(PKREG, "--db", location, "sync", "--scheduler", address, "--json") as sync:
            out, err = sync.communicate(timeout=90)
        assert cluster.communicate()[0].strip() == "True"
    assert (sync.returncode, json.loads(out)["evaluations"]) == (0, 6), err
    assert results(reg) == results(alone)


@only_sqlite
def test_a_malformed_scheduler_address_is_refused_at_once(pkreg):
    assert "Check the address" in pkreg("sync", "--scheduler", "nonsense://", status=1).err


def test_one_failing_analysis_is_recorded_and_the_rest_go_on(reg, pkreg, monkeypatch):
    new_rows(reg, 2)
    fitted = calibration._fitted

    def failing(data, *rest):
        if data.study == "new0":
            raise TypeError("a fault of ours")
        return fitted(data, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(calibration, "_fitted", failing)
        outcome = pkreg("sync", "--json", "--fail-on", "refusal", status=1).json
    assert [each["cause"] for each in outcome["failures"]] == ["TypeError: a fault of ours"]
    assert (outcome["calibrations"], outcome["computed"] > 20) == (1, True)
    assert reg.rows("runs").rows[-1]["status"] == "failed"
    again = reg.sync()
    assert (again.calibrations, again.computed, again.failed) == (1, 0, 0)


def test_of_two_overlapping_runs_the_second_waits_and_repeats_nothing(reg, location):
    new_rows(reg, 1)

    class Overlapped(ThreadPoolExecutor):
        second = None

        def submit(self, *arguments):
            if not self.second:
                self.second = start(PKREG, "--db", location, "sync", "--json")
                assert "Waiting for another run" in self.second.stderr.readline()
            return super().submit(*arguments)

    with Overlapped() as executor:
        first = reg.sync(executor)
    second = json.loads(executor.second.communicate()[0])
    assert (executor.second.returncode, second["computed"], second["evaluations"]) == (0, 0, 0)
    assert second["unchanged"] == first.computed + first.unchanged


@only_sqlite
def test_fail_on_sets_the_exit_status_of_the_run_that_finds_it(reg, pkreg):
    both = "sync", "--fail-on", "change", "--fail-on", "refusal"
    pkreg(*both)
    new_figure(reg)
    pkreg(*both, status=1)
    reg.retract("study", "new", reason="withdrawn")
    pkreg("sync", "--fail-on", "refusal")
    link(reg, "a", "b")
    pkreg(*both, status=3)
    pkreg(*both)
    pkreg(*both, "--cron", "* * * * *", status=2)


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 12 * * 0", [1, 8, 15, 22]),
        ("0 12 * * 7", [1, 8, 15, 22]),
        ("0 12 * * 1-5", [2, 3, 4, 5, 6, 9]),
        ("0 12 * * FRI-7", [1, 6, 7, 8]),
        ("0 12 * * */3", [1, 4, 7, 8]),
        ("0 12 * mar 2,6", [3, 7, 10]),
        ("0 12 4 * mon", [2, 4, 9]),
        ("0 12 */10 * *", [1, 11, 21, 31]),
    ],
)
def test_a_schedule_means_what_it_does_to_cron(expression, days):
    due = datetime(2026, 3, 1).astimezone()  # a Sunday
    for day in days:
        due = next_time(expression, due)
        assert (due.month, due.day, due.hour) == (3, day, 12)


@pytest.mark.parametrize(
    "expression", ["", "daily", "61 * * * *", "* * * * 8", "* * * * 5-2", "0 0 31 2 *"]
)
def test_a_bad_schedule_is_refused(expression):
    with pytest.raises(InvalidValue, match="is not a schedule"):
        next_time(expression, datetime.now().astimezone())


EVERY_SECOND = """
from datetime import timedelta
from registry.cli import main
from registry.analyses import schedule as cron
cron.next_time = lambda expression, after: after + timedelta(seconds=1)
main()
"""


@only_sqlite
def test_a_failed_run_does_not_end_the_schedule_and_sigterm_does(location):
    arguments = "--db", location, "sync", "--json", "--cron", "* * * * *"
    with start(sys.executable, "-c", EVERY_SECOND, *arguments) as process:
        try:
            assert "The first run is at" in process.stderr.readline()
            away = Path(location).rename(f"{location}.away")
            assert any("the schedule goes on" in line for line in process.stderr)
            away.rename(location)
            assert json.loads(process.stdout.readline())["failed"] == 0
            process.send_signal(signal.SIGTERM)
            assert "Traceback" not in process.communicate(timeout=30)[1]
        finally:
            with suppress(ProcessLookupError):
                process.kill()
    assert process.returncode == 0


def installed(name, location):
    """The example, with this installation's paths in place of its own."""
    text = (EXAMPLES / name).read_text().replace("/opt/pkreg/bin", str(PKREG.parent))
    return text.replace("/srv/pkreg/registry.db", str(location))


def bare(command, environment):
    return subprocess.run(
        command,
        env=environment,
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )


@only_sqlite
def test_the_crontab_speaks_only_when_something_moved(reg, location):
    lines = [
        line for line in installed("crontab", location).splitlines() if line and line[0] != "#"
    ]
    environment = dict(line.split("=") for line in lines if line[0].isalpha())
    nightly, weekly = (line.split(maxsplit=5)[5] for line in lines if line[0].isdigit())
    assert "%" not in nightly + weekly  # cron would read it as a line break
    new_figure(reg)
    said = [bare(["/bin/sh", "-c", each], environment) for each in (nightly, nightly, weekly)]
    assert "added new" in said[0].stdout
    assert said[1].stdout + said[1].stderr == ""
    assert said[2].stdout.startswith("Verified")


@only_sqlite
def test_the_systemd_unit_fails_on_a_refusal(reg, location, tmp_path):
    unit = configparser.ConfigParser()
    unit.read_string(installed("pkreg-sync.service", location))
    command, environment = unit["Service"]["ExecStart"], unit["Service"]["Environment"]
    link(reg, "a", "b")
    ran = [bare(shlex.split(command), dict([environment.split("=")])) for _ in range(2)]
    assert [each.returncode for each in ran] == [3, 0]
    if checker := shutil.which("systemd-analyze"):
        units = [tmp_path / f"pkreg-sync.{kind}" for kind in ("service", "timer")]
        for path in units:
            path.write_text(installed(path.name, location))
        checked = bare([checker, "verify", *units], {})
        assert (checked.returncode, "pkreg-sync" in checked.stderr) == (0, False), checked.stderr


def test_a_few_kills_and_a_small_race_lose_nothing(backend):
    database = "postgresql" if backend.server else "sqlite"
    options = "--kills", "2", "--writers", "2", "--only", database
    with start(sys.executable, "-m", "scripts.survive", *options, cwd=ROOT) as script:
        out, err = script.communicate()
    assert (script.returncode, "survived 2 kills" in out, "2 writers raced" in out) == (
        0,
        True,
        True,
    ), err
