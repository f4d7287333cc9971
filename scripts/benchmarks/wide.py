"""Time every interface on registries of four sizes: `scripts/benchmark wide [postgresql] [SIZE...]`."""

import asyncio
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx

from registry import Registry
from registry.web import application
from scripts.benchmarks import simulated
from scripts.benchmarks.timing import process
from tests import postgres

# Models, studies, studies a model, and participants with five samples each.
SIZES = {
    "2,000": (3, 5, 5, 27),
    "14,000": (2, 14, 14, 100),
    "140,000": (5, 56, 56, 100),
    "1,000,000": (50, 200, 40, 100),
}
MODEL, RIVAL = "sim-model-0", "sim-model-1"


def commands(location, empty, tables, folder):
    def pkreg(label, *arguments):
        return f"`{label}`", process("pkreg", "--db", location, *(arguments or label.split()))[0]

    yield pkreg("init")
    yield pkreg("import", "import", tables)
    yield pkreg("sync, the first", "sync")
    yield pkreg("sync, nothing new", "sync")
    reg = Registry.open(location)
    study = reg.table("predictions", {"model": MODEL})["study"][0]
    yield pkreg("add study", "add", "study", "sim-new")
    figure = "--estimate", 0.1, "--se", 0.2, "--unit", "mg/L"
    yield pkreg("add estimate", "add", "estimate", MODEL, "sim-new", "mean-error", *figure)
    yield pkreg("sync, one new study", "sync")
    yield pkreg("add link", "add", "link", study, "sim-new", "--kind", "overlap")
    yield pkreg("retract", "retract", "link", reg.table("links")["id"][0], "--reason", "timing")
    yield pkreg("evaluate", "evaluate", MODEL, study, "--unit", "ng/mL")
    yield pkreg("forecasts", "forecasts", MODEL, study, "--unit", "ng/L")
    yield pkreg("calibrate", "calibrate", MODEL, study, "--scale", "log")
    yield pkreg("check", "check", MODEL, "rmse")
    yield pkreg("synthesize", "synthesize", MODEL, "rmse", "--by", "population")
    yield pkreg("compare", "compare", MODEL, RIVAL, "--metric", "rmse")
    yield pkreg("list syntheses")
    yield pkreg("show", "show", reg.table("syntheses")["id"][0])
    yield pkreg("history")
    yield pkreg("report", "report", "--out", folder / "report.html")
    yield pkreg("report, as xlsx", "report", "--out", folder / "report.xlsx")
    yield pkreg("export --with-rows", "export", folder / "copy", "--with-rows")
    yield pkreg("export --summaries", "export", folder / "summaries", "--summaries")
    yield "`restore`", process("pkreg", "--db", empty, "restore", folder / "copy")[0]
    yield pkreg("template", "template", folder / "template.xlsx")
    yield pkreg("upgrade")
    yield pkreg("verify --no-replay")
    yield pkreg("verify")
    yield pkreg("purge", "purge", study, "--reason", "timing", "--yes")


def calls(location):
    reg = Registry.open(location)
    app = application(reg)
    transport = httpx.ASGITransport(app)

    def get(address):
        client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
        asyncio.run(client.get(address, auth=("", app.state.token))).raise_for_status()

    result = reg.synthesize(MODEL, "rmse", method="dl")
    for label, call in {
        "Python: a new `synthesize`": lambda: reg.synthesize(MODEL, "rmse", method="pm"),
        "Python: the same again": lambda: reg.synthesize(MODEL, "rmse", method="pm"),
        'Python: `table("evaluations")`': lambda: reg.table("evaluations"),
        "Web: overview": lambda: get("/"),
        "Web: a model": lambda: get(f"/model?name={MODEL}"),
        "Web: a result": lambda: get(f"/show/{result.id}"),
        "Web: a page of the API": lambda: get("/api/evaluations"),
    }.items():
        start = time.perf_counter()
        call()
        yield label, time.perf_counter() - start


def measure(size, server):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simulated.write_predictions(folder / "tables", *SIZES[size])
        location, empty = (
            server.url(server.create_database()) if server else folder / name
            for name in ("registry.db", "restored.db")
        )
        return dict(commands(location, empty, folder / "tables", folder)) | dict(calls(location))


if __name__ == "__main__":
    sizes = [size for size in SIZES if size in sys.argv] or list(SIZES)
    with ExitStack() as stack:
        server = stack.enter_context(postgres.running()) if "postgresql" in sys.argv else None
        columns = [measure(size, server) for size in sizes]
    print(f"| Seconds, by sample rows | {' | '.join(sizes)} |\n|---|{'--:|' * len(sizes)}")
    for label in columns[0]:
        print(f"| {label} | {' | '.join(f'{column[label]:.2f}' for column in columns)} |")
