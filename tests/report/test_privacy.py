"""Who can see participants' points, and how exactly."""

import re
import signal

import httpx
import numpy as np
import pytest

from registry import Registry
from registry.report import draw
from tests.builders import add_model, add_studies, paired
from tests.conftest import run_pkreg
from tests.custody.filled import PKREG, start

TOKEN = "a-token-for-these-tests"


def test_serve_makes_a_token_and_prints_a_link_that_signs_in(demo, monkeypatch):
    monkeypatch.delenv("PKREG_TOKEN", raising=False)
    with start(PKREG, "--db", demo.database.name, "serve", "--port", "0") as server:
        try:
            link = httpx.URL(re.search(r"http://\S+", server.stdout.readline())[0])
            bare, bearer = link.copy_with(userinfo=b""), f"Bearer {link.password}"
            with httpx.Client(trust_env=False, timeout=60) as client:
                page = client.get(link)
                for path in ("/", "/api/runs", "/figures/links.svg"):
                    assert client.get(bare.join(path)).status_code == 401
                assert client.get(bare.join("/api/runs"), headers={"authorization": bearer}).json()
        finally:
            server.send_signal(signal.SIGTERM)
        logged = "".join(server.communicate())
    assert (page.status_code, page.headers["referrer-policy"]) == (200, "no-referrer")
    assert (server.returncode, "set-cookie" in page.headers) == (0, False)
    assert link.password not in logged + page.text


def test_a_token_that_was_set_stays_out_of_a_log(demo, monkeypatch):
    monkeypatch.setenv("PKREG_TOKEN", TOKEN)
    with start(PKREG, "--db", demo.database.name, "serve", "--port", "0") as server:
        line = server.stdout.readline()
        server.kill()
    assert re.fullmatch(r"Serving http://127\.0\.0\.1:\d+/ until Ctrl-C.\n", line)


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("name", ["calibration", "residuals", "panels"])
def test_points_lie_on_steps_no_finer_than_print(tmp_path, scale, name):
    reg = Registry.create(tmp_path / "registry.db")
    add_model(reg)
    add_studies(reg, "a")
    rows = paired("a").assign(time=lambda rows: rows["time"] + rows["observed"] / 7)
    reg.add("predictions", rows)
    figure = draw(reg, reg.calibrate("m", "a", scale=scale), name)
    drawn = [line for axes in figure.axes for line in axes.lines if line.get_label() == "Sample"]
    assert drawn
    for line in drawn:
        scales = line.axes.get_xscale(), line.axes.get_yscale()
        for values, axis in zip(line.get_data(), scales, strict=True):
            places = np.unique(np.log(values) if axis == "log" else values)
            steps = places / 2 ** np.floor(np.log2(np.ptp(places) / 1000))
            assert steps == pytest.approx(steps.round(), abs=1e-9)
    if name == "calibration":
        observed = np.sort(drawn[0].get_ydata())
        assert observed == pytest.approx(np.sort(rows["observed"]), rel=0.01)


@pytest.mark.parametrize(
    "line",
    [
        "report sim-critical --out {}.html",
        "report sim-critical --out {}.xlsx",
        "calibrate sim-adult sim-north-icu --plot {}.svg",
    ],
)
def test_a_written_file_is_private_even_if_it_was_there_before(demo, tmp_path, line):
    arguments = line.format(tmp_path / "file").split()
    run_pkreg("--db", demo.database.name, *arguments)
    (file,) = tmp_path.iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    run_pkreg("--db", demo.database.name, *arguments)
    assert file.stat().st_mode & 0o777 == 0o600
