"""Stan's chains, from the job runner through the worker and cmdstanpy to a stand-in program, on every system."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from metadid_core.engines import Worker, stan, toolchain
from pages.shared.jobs import Limits, Runner
from tests.system.stand_in_stan import ENDLESS
from tests.system.stand_ins import environment, is_running, lines, make_cmdstan, until


def run(seed):
    return stan.NutsSettings(chains=2, iter_warmup=10, iter_sampling=5, seed=seed, adapt_delta=0.8)


@pytest.fixture(autouse=True)
def running(tmp_path, monkeypatch):
    """Gives the process numbers of the endless programs that have started."""
    make_cmdstan(tmp_path / "cmdstan")
    (folder := tmp_path / "running").mkdir()
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "cmdstan"))
    monkeypatch.setenv("METADID_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("STAND_IN_RUNNING", str(folder))
    toolchain.executable()
    return lambda: [file.name for file in folder.iterdir()]


@pytest.fixture
def runner():
    yield (runner := Runner(Limits(rest=0, patience=600, grace=120)))
    runner.close()


def fit(runner, seed):
    request = ("owner", seed, stan.sample, {}, run(seed))
    return until(lambda: (job := runner.request(*request)).state in ("done", "failed") and job)


def test_a_fit_finishes_before_and_after_one_is_cancelled(runner, running, tmp_path):
    assert fit(runner, 1).result["x"].tolist() == [[1] * 5, [2] * 5]
    runner.request("owner", ENDLESS, stan.sample, {}, run(ENDLESS))
    until(running)
    assert fit(runner, 2).result["x"].tolist() == [[1] * 5, [2] * 5]
    until(lambda: not any(map(is_running, running())))
    assert len(lines(tmp_path / "cmdstan" / "compiled.log")) == 1


def test_a_cancellation_while_the_program_is_being_checked_does_not_condemn_it(
    running, tmp_path, monkeypatch
):
    program = toolchain.executable()
    monkeypatch.setenv("STAND_IN_SLOW_INFO", "1")
    with Worker(low_priority=False) as worker:
        checked = worker.submit(toolchain.executable)
        until(running)
        worker.end_programs()
        assert checked.result(120) == program
    assert len(lines(tmp_path / "cmdstan" / "compiled.log")) == 1


def test_chains_die_with_a_killed_server(running, tmp_path):
    (temp := tmp_path / "temp").mkdir()
    script = (
        "import os, time; from tests.system.test_supervision import *; print(os.getpid(), flush=True);"
        "Runner(Limits(patience=600)).request('owner', 1, stan.sample, {}, run(ENDLESS)); time.sleep(600)"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, env=environment(TMPDIR=str(temp)), stdout=subprocess.PIPE) as starter:
        server = psutil.Process(int(starter.stdout.readline()))
        until(running)
        family = [child.pid for child in server.children(recursive=True)]
        assert list(temp.iterdir())
        server.kill()
    until(lambda: not any(map(is_running, [*family, *running()])))
    assert not list(temp.iterdir())


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_stopped_command_leaves_no_chains_and_no_files(stop, running, tmp_path):
    (temp := tmp_path / "temp").mkdir()
    (settings := tmp_path / "settings.json").write_text(json.dumps({"seed": ENDLESS}))
    script = "import os; print(os.getpid(), flush=True); from metadid_core.cli import main; main()"
    table = Path(__file__).with_name("studies.csv")
    command = [sys.executable, "-c", script, "fit", table, "--settings", settings]
    with subprocess.Popen(command, env=environment(TMPDIR=str(temp)), stdout=subprocess.PIPE) as starter:
        process = psutil.Process(int(starter.stdout.readline()))
        until(running)
        family = [child.pid for child in process.children(recursive=True)]
        assert list(temp.rglob("*.json")), "the data are on the disk during the fit"
        getattr(process, stop)()
    until(lambda: not any(map(is_running, [*family, *running()])))
    assert not list(temp.iterdir())
