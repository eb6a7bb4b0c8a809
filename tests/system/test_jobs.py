import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from metadid_core.engines import FitError
from pages.shared.jobs import Job, Limits, Runner
from tests.system.stand_ins import WINDOWS, chains, environment, fail_once, is_running, lines, note, until


class WatchedRunner(Runner):
    """Counts its looks at the queue, so that a test can wait until it has had the chance to go wrong."""

    looks = 0

    def _active_requests(self):
        self.looks += 1
        return super()._active_requests()

    def let_it_look(self):
        before = self.looks
        until(lambda: self.looks >= before + 2)


def at_rest():
    return all(thread.name != "stan-jobs" for thread in threading.enumerate())


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """Where temporary files go."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


@pytest.fixture
def start(temp):
    runners = []

    def start(**limits):
        runners.append(WatchedRunner(replace(Limits(rest=0, patience=600), **limits)))
        return runners[-1]

    yield start
    for runner in runners:
        runner.close()
    assert not list(temp.iterdir())


def outcome(runner, *request):
    """Poll as a screen does."""
    return until(lambda: (job := runner.request(*request)).state in ("done", "failed") and job)


def test_a_job_runs_in_one_lasting_process_of_low_priority(start):
    runner = start()
    assert runner.finished("pid") is None
    assert runner.request("a", "pid", os.getpid) == Job("waiting")
    pid = outcome(runner, "a", "pid", os.getpid).result
    assert pid != os.getpid()
    assert runner.finished("pid") == pid == outcome(runner, "a", "again", os.getpid).result
    assert psutil.Process(pid).nice() == (psutil.BELOW_NORMAL_PRIORITY_CLASS if WINDOWS else 19)
    if not WINDOWS and (session := Path(f"/proc/{pid}/autogroup")).exists():
        assert session.read_text().endswith("nice 19\n")


def test_a_job_finds_standard_input_empty_and_not_the_pipe_of_requests(start):
    assert outcome(start(duration=60), "a", "read", os.read, 0, 1) == Job("done", b"")


def test_a_job_has_the_servers_environment_and_can_load_scipy(start):
    request = ("a", "scipy", eval, "__import__('scipy.linalg') and __import__('sys').prefix", {})
    assert outcome(start(), *request) == Job("done", sys.prefix)


def test_identical_requests_are_computed_once_and_results_are_not_mixed_up(start, tmp_path):
    runner, log = start(), tmp_path / "log"
    requests = [(f"owner {i}", i % 3, note, log, i % 3) for i in range(30)]
    for request in requests:
        runner.request(*request)
    assert [outcome(runner, *request).result for request in requests] == [i % 3 for i in range(30)]
    assert lines(log) == ["0", "1", "2"]


def test_a_request_replaced_before_it_has_rested_never_starts(start, tmp_path):
    runner, log = start(rest=1), tmp_path / "log"
    outcome(runner, "a", "warm", os.getpid)
    for value in range(4):
        runner.request("a", value, note, log, value)
        runner.let_it_look()
    outcome(runner, "a", 3, note, log, 3)
    assert lines(log) == ["3"]


def test_a_running_job_ends_when_its_last_owner_moves_on(start, tmp_path):
    runner, pids = start(grace=60), tmp_path / "pids"
    worker = outcome(runner, "a", "pid", os.getpid).result
    runner.request("a", "slow", chains, pids)
    runner.request("b", "slow", chains, pids)
    until(lambda: lines(pids))

    runner.request("a", "next", os.getpid)
    runner.let_it_look()
    assert runner.request("b", "slow", chains, pids).state == "running"
    assert is_running(lines(pids)[0])

    assert outcome(runner, "b", "next", os.getpid).result == worker
    assert not any(map(is_running, lines(pids)))
    assert runner.request("a", "slow", chains, pids).state != "failed"


def test_a_dropped_job_that_will_not_give_up_is_ended_with_its_worker(start):
    runner = start(grace=0.1)
    worker = outcome(runner, "a", "pid", os.getpid).result
    until(lambda: runner.request("a", "slow", time.sleep, 600).state == "running")
    assert outcome(runner, "a", "next", os.getpid).result != worker
    assert not is_running(worker)


def test_a_job_that_nobody_polls_is_dropped(start, tmp_path):
    runner, pids = start(patience=0.5), tmp_path / "pids"
    until(lambda: runner.request("a", "slow", chains, pids) and lines(pids))
    until(lambda: not any(map(is_running, lines(pids))), seconds=30)
    assert runner.finished("slow") is None


def test_a_job_cannot_run_for_ever(start):
    job = outcome(start(duration=0.2, grace=0), "a", "slow", time.sleep, 600)
    assert "too long" in job.error


def test_a_killed_chain_fails_plainly_and_is_not_retried_at_once(start, tmp_path):
    runner, pids = start(retry=600), tmp_path / "pids"
    request = ("a", "slow", chains, pids, 1, FitError)
    runner.request(*request)
    psutil.Process(int(until(lambda: lines(pids))[0])).kill()
    assert outcome(runner, *request) == Job("failed", error="Stan was stopped before it finished.")
    until(at_rest)
    assert runner.request(*request).state == "failed"
    assert len(lines(pids)) == 1


def test_a_failure_is_worded_for_users_and_mended_by_a_later_request(start, tmp_path):
    runner, request = start(retry=1), ("a", "key", fail_once, tmp_path / "flag")
    assert outcome(runner, *request).error == "Stan could not finish this fit."
    assert until(lambda: runner.request(*request).result) == "mended"


def test_a_killed_worker_takes_its_chains_along_and_is_replaced(start, tmp_path):
    runner, pids = start(), tmp_path / "pids"
    worker = outcome(runner, "a", "pid", os.getpid).result
    runner.request("a", "slow", chains, pids)
    until(lambda: lines(pids))
    psutil.Process(worker).kill()
    assert outcome(runner, "a", "slow", chains, pids).state == "failed"
    until(lambda: not any(map(is_running, lines(pids))), seconds=30)
    assert outcome(runner, "a", "next", abs, -1).result == 1


def test_results_are_bounded_in_number_and_size(start):
    runner = start(results=3, result_bytes=3000)
    for key in range(4):
        outcome(runner, "a", key, str, key)
    assert [runner.finished(key) for key in range(4)] == [None, "1", "2", "3"]
    assert outcome(runner, "a", "huge", bytes, 10_000).result == bytes(10_000)
    assert [runner.finished(key) for key in range(4)] == [None] * 4


def test_a_full_queue_takes_a_request_only_when_asked_again(start, tmp_path):
    runner, log = start(owners=2, rest=0.5), tmp_path / "log"
    assert {runner.request(name, name, note, log, name).state for name in "abc"} == {"waiting"}
    until(lambda: runner.finished("b"))
    until(at_rest)
    assert lines(log) == ["a", "b"]
    assert outcome(runner, "c", "c", note, log, "c").result == "c"


def test_closing_ends_a_running_job(start, temp, tmp_path):
    runner, pids = start(), tmp_path / "pids"
    runner.request("a", "slow", chains, pids)
    until(lambda: lines(pids))
    runner.close()
    assert not list(temp.iterdir())
    until(lambda: not any(map(is_running, lines(pids))), seconds=30)


# On Windows, SIGTERM is the kill that cannot be caught, and the only signal that one process can be sent.
@pytest.mark.parametrize("ending", [signal.SIGTERM] + ([] if WINDOWS else [signal.SIGKILL, signal.SIGINT]))
def test_nothing_outlives_the_server(ending, temp, tmp_path):
    pids = tmp_path / "pids"
    script = (
        "import pathlib, signal, sys, time; from pages.shared.jobs import Limits, Runner;"
        "from tests.system.stand_ins import chains;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # ignored, if the tests run in the background
        "Runner(Limits(patience=600)).request('a', 'slow', chains, pathlib.Path(sys.argv[1])); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script, pids], env=environment(TMPDIR=str(temp))) as server:
        worker = psutil.Process(int(until(lambda: lines(pids))[0])).ppid()
        assert list(temp.iterdir())
        server.send_signal(ending)
    until(lambda: not any(map(is_running, [worker, *lines(pids)])), seconds=30)
    assert not list(temp.iterdir())
