"""What the launchers say on computers that are not at hand, whose answers are imitated."""

import errno
import os
import socket
import subprocess
import sys

import pytest

from launcher import start
from tests.browser.harness import free_port
from tests.launcher.systems import ROOT, Linux
from tests.system.stand_ins import make_program


@pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")
@pytest.mark.parametrize(
    ("version", "refused"), [("10.15.7", True), ("11.7.10", True), ("12.0", False), ("26.1", False)]
)
def test_an_old_macos_is_named_before_anything_is_downloaded(version, refused, tmp_path):
    make_program(tmp_path / "uname", "import sys; print('Darwin arm64' if 'm' in sys.argv[1] else 'Darwin')")
    make_program(tmp_path / "sw_vers", f"print('{version}')")
    make_program(tmp_path / "curl", "raise SystemExit(1)")
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "METADID_HOME": str(tmp_path / "home")}
    window = subprocess.run(
        [ROOT / Linux.script], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert (
        f"needs macOS 12 (Monterey) or later, and this Mac has macOS {version}" in window.stdout
    ) == refused
    assert ("Downloading" in window.stdout) != refused


@pytest.mark.parametrize(
    ("code", "cause"), [(errno.EACCES, "the system has reserved"), (errno.EADDRINUSE, "another program")]
)
def test_a_reserved_port_is_told_from_a_busy_one(code, cause, monkeypatch):
    def refuse(_):
        raise OSError(code, os.strerror(code))

    port = free_port()
    start.require_port("127.0.0.1", port)
    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(start.Stop, match=cause) as caught:
        start.require_port("127.0.0.1", port)
    assert ("Close that program" in str(caught.value)) == (code == errno.EADDRINUSE)
