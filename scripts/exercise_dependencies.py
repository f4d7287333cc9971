"""Use each dependency once. `scripts/check-install` runs this on their lowest declared versions."""

import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pyreadstat
from distributed import LocalCluster

from registry import Registry, report
from registry.analyses.schedule import next_time
from tests import postgres
from tests.builders import add_studies, paired, three_studies

COLUMNS = {"participant": "ID", "time": "TIME", "observed": "DV", "predicted": "PRED"}
WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame.astype({"ID": object}), str(path)),
    "csv": lambda frame, path: frame.assign(SITE="Zürich").to_csv(
        path, index=False, encoding="cp1252"
    ),
}


def exercise(location, folder):
    reg = three_studies(Registry.create(location))
    add_studies(reg, *WRITERS)
    for suffix, write in WRITERS.items():
        rows, path = paired(suffix)[list(COLUMNS)].rename(columns=COLUMNS), folder / f"a.{suffix}"
        write(rows, path)
        reg.import_files(path, model="m", study=suffix, unit="mg/L")
        assert reg.rows("predictions", {"study": suffix}).rows[0]["samples"] == len(rows)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=1, processes=False, local_directory=folder, **local) as cluster:
        synced = reg.sync(scheduler=cluster.scheduler_address)
    assert (synced.evaluations, synced.failed) == (len(WRITERS), 0)
    for suffix in ("svg", "pdf", "png"):
        report.save(report.draw(reg, reg.calibrate("m", "xpt")), folder / f"figure.{suffix}")
    assert not reg.purge("xpt", reason="a trial").rows_remain
    assert reg.verify().ok


def browse(location):
    command = [Path(sys.executable).with_name("pkreg"), "--db", location, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=link, trust_env=False, timeout=60) as client:
                for address in ("", "list/studies", "api/runs", "openapi.json", "results.xlsx"):
                    client.get(address).raise_for_status()
                assert client.get("api/runs?nothing=1").status_code == 400
        finally:
            server.terminate()


with TemporaryDirectory() as scratch, postgres.running() as server:
    exercise(Path(scratch, "registry.db"), Path(scratch))
    exercise(server.url(server.create_database()), Path(scratch))
    browse(Path(scratch, "registry.db"))
assert next_time("*/60 2 * * *", datetime(2026, 1, 1, tzinfo=UTC)).hour == 2
