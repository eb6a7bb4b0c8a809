"""The real launchers and the real uv, with a small stand-in for the dashboard and a local server for the internet."""

import io
import os
import shutil
import subprocess
import zipfile
from hashlib import sha256
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.launcher.systems import Wine
from tests.system.stand_ins import until

pytestmark = pytest.mark.slow
LIBRARY = "py3-none-any.whl"


def publish(computer, web, version):
    """Offer a version of the small dashboard's library, and have the project ask for it."""
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as contents:
        contents.writestr("library.py", f"VERSION = {version}")
        about = f"library-{version}.dist-info"
        contents.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: library\nVersion: {version}\n")
        contents.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        contents.writestr(f"{about}/RECORD", f"library.py,,\n{about}/RECORD,,\n")
    name = f"library-{version}-{LIBRARY}"
    web.files |= {f"/{name}": wheel.getvalue(), "/library/": f'<a href="/{name}">{name}</a>'.encode()}
    requirement = f"library=={version} --hash=sha256:{sha256(wheel.getvalue()).hexdigest()}\n"
    (computer.project / "launcher/requirements.txt").write_text(requirement)


@pytest.fixture(autouse=True)
def small_dashboard(computer, web):
    shutil.copy(Path(__file__).with_name("small_dashboard.py"), computer.project / "metadid_core.py")
    computer.environment["UV_DEFAULT_INDEX"] = web.url
    publish(computer, web, 1)


def answer(computer):
    with urlopen(computer.url) as reply:
        return reply.read().decode()


def refusal(window, words):
    window.shows(words)
    assert window.status() == 1
    assert "Traceback" not in window.text
    assert "browser opens" not in window.text


def test_from_the_first_click_to_a_newer_copy(computer, web):
    first = computer.opens(computer.click())
    assert "Downloading Python" in first.text
    assert "library 1" in answer(computer)
    web.asked.clear()

    second = computer.opens(computer.click())
    assert (second.status(), "already running" in second.text) == (0, True)
    first.close()

    computer.project = computer.project.rename(computer.project.with_name("moved"))
    refusal(computer.click("--no-such-flag=1"), "could not start")
    computer.opens(computer.click()).close()
    assert not web.asked, "later launches need no network"

    publish(computer, web, 2)
    computer.opens(computer.click())
    assert "library 2" in answer(computer)


def test_two_clicks_at_once_install_once_and_both_open_the_dashboard(computer, web):
    web.held = (computer.system.archive,)
    windows = [computer.click(), computer.click()]
    until(lambda: len(web.asked) == 2)
    web.held = (LIBRARY,)
    until(lambda: any("Waiting" in window.text for window in windows), 600)
    web.held = ()
    for window in windows:
        computer.opens(window)
    assert sorted("already running" in window.text for window in windows) == [False, True]
    assert sum(address.endswith("/python.tar.gz") for address in web.asked) == 1


def test_a_first_launch_interrupted_at_each_download_is_completed_by_the_next(computer, web):
    for download in (computer.system.archive, "python.tar.gz", LIBRARY):
        web.held = (download,)
        web.asked.clear()
        window = computer.click()
        until(lambda: web.asked and web.asked[-1].endswith(web.held), 600)
        window.close()
    web.held = ()
    computer.opens(computer.click())
    assert "library 1" in answer(computer)


def test_each_failed_or_altered_download_is_explained_and_never_used(computer, web):
    whole = dict(web.files)
    uv, _, python, library, _ = whole
    for address, failed, altered in [
        (uv, "The download failed", "damaged or altered"),
        (python, "Python could not be downloaded", "Python could not be downloaded"),
        (library, "libraries could not be installed", "libraries could not be installed"),
    ]:
        web.files = whole | {address: None}
        refusal(computer.click(), failed)
        web.files = whole | {address: altered_copy(whole[address])}
        refusal(computer.click(), altered)
    web.files = whole
    computer.opens(computer.click())
    assert not list(computer.home.glob("download-*"))


def altered_copy(archive):
    """Still a sound archive, so that only its checksum gives it away."""
    if archive.startswith(b"PK"):
        with zipfile.ZipFile(copy := io.BytesIO(archive), "a") as contents:
            contents.comment = b"altered"
        return copy.getvalue()
    return archive[:4] + b"time" + archive[8:]


def test_an_installed_python_serves_if_none_can_be_downloaded_and_a_busy_port_is_explained(computer, web):
    del web.files["/python.tar.gz"]
    computer.environment |= computer.system.with_python
    computer.opens(computer.click()).close()

    web.files["/launch"] = b"Another program"
    computer.port = web.server_port
    refusal(computer.click(), f"another program is using its address (port {web.server_port})")


def test_a_launcher_run_from_inside_the_zip_file_says_to_extract_it(computer, web):
    shutil.rmtree(computer.project / "launcher")
    refusal(computer.click(), "Extract the whole ZIP file")
    assert not web.asked
    assert not computer.home.exists()


def test_a_message_stays_in_a_window_until_it_has_been_read(computer):
    shutil.rmtree(computer.project / "launcher")
    if isinstance(computer.system, Wine):
        refusal(computer.click(), "Press any key")
        return
    command = computer.system.command(computer.project)
    keyboard, terminal = os.openpty()
    with subprocess.Popen(
        command, env=computer.environment, stdin=terminal, stdout=subprocess.PIPE
    ) as window:
        os.write(keyboard, b"\n")
        assert b"Press Enter to close" in window.stdout.read()
    os.close(keyboard)
    os.close(terminal)

    # Clicked where there is no window, it opens one.
    (opener := computer.project / "xterm").write_text('#!/bin/sh\necho "$@" > "$0.asked"\n')
    opener.chmod(0o755)
    desktop = {"DISPLAY": "desktop", "PATH": f"{computer.project}:{computer.environment['PATH']}"}
    subprocess.run(
        command, env=computer.environment | desktop, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    assert opener.with_suffix(".asked").read_text() == f"-e sh {command[0]}\n"
