"""How visitors share the interpreter and the socket."""

import socket
import threading

import pytest
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

from pages.shared import jobs
from pages.shell.server import delay_download_cleanup, disable_nagle


@pytest.fixture(autouse=True)
def long_precedence(monkeypatch):
    monkeypatch.setattr(jobs, "PRIORITY_SECONDS", 60)
    monkeypatch.setattr(jobs, "_this_thread", threading.local())


@pytest.mark.parametrize("wait", [jobs.wait_for_interactive, jobs.pause_if_due])
def test_other_work_waits_until_a_run_is_over(wait):
    other = threading.Thread(target=wait)
    with jobs.interactive():
        other.start()
        other.join(0.1)
        assert other.is_alive()
    other.join(30)
    assert not other.is_alive()


def test_a_run_waits_for_nobody_while_it_has_precedence():
    other = threading.Thread(target=jobs.interactive()(jobs.pause_if_due))
    with jobs.interactive():
        other.start()
        other.join(30)
        assert not other.is_alive()


def test_a_visitors_connection_sends_at_once():
    with socket.create_server(("127.0.0.1", 0)) as server:
        disable_nagle()
        with socket.create_connection(server.getsockname()), server.accept()[0] as accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize("delayed", [False, True])
def test_a_download_outlasts_other_visitors_runs_only_if_its_cleanup_is_delayed(delayed):
    """If the first case fails, Streamlit keeps downloads by itself, and the delay can go."""
    files = MediaFileManager(storage := MemoryMediaFileStorage("/media"))
    if delayed:
        delay_download_cleanup(files)
    files.execute_deferred(files.add_deferred(lambda: b"report", "text/plain", "button", "report.txt"))
    for _ in range(3):
        files.remove_orphaned_files()
    assert bool(storage._files_by_id) == delayed
