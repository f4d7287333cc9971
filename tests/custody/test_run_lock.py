"""One run of `sync` goes at a time, and holds up nothing else."""

import signal
import subprocess
import sys

from tests.builders import add_studies
from tests.custody.filled import PKREG, start

HOLDER = """
import sys
from registry import Registry
with Registry.open(sys.argv[1]).database.syncing():
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_run_blocks_no_writer_and_a_killed_one_blocks_nobody(reg, location):
    assert not reg.database.is_syncing()
    with start(sys.executable, "-c", HOLDER, location, stdin=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == "held\n"
        add_studies(reg, "new")
        assert reg.database.is_syncing()
        with start(PKREG, "--db", location, "sync") as second:
            assert "Waiting for another run" in second.stderr.readline()
            holder.kill()
            second.communicate(timeout=60)
    assert (second.returncode, reg.database.is_syncing()) == (0, False)


def test_asking_takes_nothing_away_and_a_waiting_run_can_be_interrupted(reg, location):
    before = reg.audit_trail()
    with reg.database.syncing():
        assert reg.database.is_syncing()
        with start(PKREG, "--db", location, "sync") as second:
            assert "Waiting for another run" in second.stderr.readline()
            second.send_signal(signal.SIGINT)
            second.communicate(timeout=60)
    assert second.returncode != 0
    assert reg.audit_trail() == before
