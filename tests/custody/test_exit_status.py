"""The exit status says whether the work was stored, whatever happens around it."""

import os
import signal
import subprocess
import sys

import pytest

from tests.builders import add_studies, link, paired
from tests.custody.filled import PKREG, only_sqlite, start

# The real command, which sends itself a signal at an event of its connection.
SIGNALLED = """
import os, sys, sqlalchemy as sa
from registry.cli import main
number, event = int(sys.argv.pop(1)), sys.argv.pop(1)

@sa.event.listens_for(sa.Engine, "engine_connect")
def arm(connection):
    commit = connection.commit
    def signalled():
        if event == "before":
            os.kill(os.getpid(), number)
        commit()
        os.kill(os.getpid(), number)
    connection.commit = signalled
main()
"""


def signalled(number, moment, location, *arguments):
    command = sys.executable, "-c", SIGNALLED, str(int(number)), moment, "--db", location
    with start(*command, *arguments) as process:
        out, err = process.communicate(timeout=60)
    return process.returncode, out, err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_command_before_its_commit_but_not_after(reg, location, number):
    before = reg.audit_trail()
    stopped = signalled(number, "before", location, "add", "study", "new")
    assert (stopped, reg.audit_trail()) == ((130, "", "Interrupted. Nothing was stored.\n"), before)
    status, out, err = signalled(number, "after", location, "add", "study", "new")
    assert (status, "1 study" in out, err) == (0, True, "")
    assert len(reg.audit_trail()) == len(before) + 1


@only_sqlite
def test_a_signal_that_was_put_off_stops_the_work_that_follows(reg, location):
    add_studies(reg, "new")
    reg.add("predictions", paired("new"))
    assert signalled(signal.SIGINT, "after", location, "sync")[0] == 130
    assert reg.rows("runs").rows[-1]["status"] == "interrupted"
    status, _, err = signalled(signal.SIGINT, "after", location, "purge", "a", "--reason", "ended")
    assert (status, "Purge again" in err, "Nothing" in err) == (130, True, False)


@only_sqlite
def test_a_closed_pipe_changes_no_status(reg, location):
    link(reg, "a", "b")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        for line, status in (("add study new", 0), ("synthesize m rmse", 3)):
            command = [PKREG, "--db", location, *line.split()]
            assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode == status


@only_sqlite
@pytest.mark.parametrize(("line", "status"), [("add study new", 0), ("list studies --json", 1)])
def test_output_that_cannot_be_written_fails_only_what_stored_nothing(location, line, status):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [PKREG, "--db", location, *line.split()]
        ran = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ran.returncode, "No space" in ran.stderr) == (status, True)
    assert ("is stored" in ran.stderr) == (status == 0)


@only_sqlite
def test_a_plot_fails_before_anything_is_stored_or_else_only_warns(reg, pkreg, tmp_path):
    link(reg, "a", "b")
    before, pool = reg.audit_trail(), ("synthesize", "m", "rmse", "--plot")
    assert "cannot be written" in pkreg(*pool, tmp_path / "nowhere" / "a.svg", status=1).err
    assert reg.audit_trail() == before
    said = pkreg(*pool, tmp_path / "a.svg", "--figure", "leave-one-out", status=3).err
    assert f"The result is stored, but {tmp_path / 'a.svg'} was not written" in said
    assert len(reg.audit_trail()) == len(before) + 1
