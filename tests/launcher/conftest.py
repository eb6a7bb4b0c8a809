import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

import pytest

from tests.browser.harness import free_port
from tests.conftest import give_up
from tests.launcher.systems import ROOT, Linux, Wine
from tests.system.stand_ins import until


@pytest.fixture(scope="package", params=["linux", pytest.param("wine", marks=pytest.mark.wine)])
def system(request, tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("micromamba"):
        give_up("needs Linux, and micromamba on PATH")
    if request.param == "linux":
        yield Linux(folder := tmp_path_factory.mktemp("linux"))
        shutil.rmtree(folder)
    elif folder := request.config.getoption("wine"):
        yield Wine(Path(folder))
    else:
        give_up("is run by .ci/windows")


@pytest.fixture(scope="package")
def downloads(system):
    return system.downloads()


@pytest.fixture
def web(downloads):
    """A local server in place of the internet. It notes what is `asked`, and holds back what is `held`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            until(lambda: not any(self.path.endswith(end) for end in server.held), 600)
            with suppress(OSError):
                if (content := server.files.get(self.path)) is None:
                    return self.send_error(404)
                self.send_response(200)
                self.send_header("Content-Length", str(len(content)))
                self.send_header(
                    "Content-Type", "text/html" if self.path.endswith("/") else "application/zip"
                )
                self.end_headers()
                self.wfile.write(content)
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.held = dict(downloads), [], ()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.held = ()
        server.shutdown()


class Window:
    """One double click, and all that it prints."""

    def __init__(self, command, environment):
        self.text = ""
        self._process = Popen(
            command,
            env=environment,
            cwd="/",
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self._process.stdout:
            self.text += line.decode(errors="replace")

    def shows(self, words):
        until(lambda: words in self.text or not self._reader.is_alive(), 900)
        assert words in self.text, self.text

    def status(self):
        return self._process.wait(900)

    def close(self):
        if self._reader.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        until(lambda: not self._reader.is_alive())  # which it is while any of the programs could still print
        self._process.wait()


class Computer:
    def __init__(self, system, web, folder):
        self.system, self.port, self.windows = system, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.home = folder / "Zoë 李 & Jo" / "metadid"
        self.project = folder / "Données 李 & co" / "metadid (1)"
        shutil.copytree(ROOT / "launcher", self.project / "launcher")
        system.copy_script(self.project)
        catalogue = system.catalogue(f"{web.url}/python.tar.gz", web.files["/python.tar.gz"])
        (folder / "pythons.json").write_text(catalogue)
        self.environment = {
            **os.environ,
            **system.environment,
            "METADID_HOME": system.path(self.home),
            "METADID_REVIEWS": system.path(folder / "Zoë 李 & Jo" / "reviews"),
            "METADID_DOWNLOADS": web.url,
            "UV_PYTHON_DOWNLOADS_JSON_URL": system.path(folder / "pythons.json"),
        }

    def click(self, *flags):
        command = [*self.system.command(self.project), f"--server.port={self.port}", *flags]
        self.windows.append(Window(command, self.environment))
        return self.windows[-1]

    def opens(self, window):
        window.shows(f"browser opens {self.url}")
        return window


@pytest.fixture
def computer(system, web, tmp_path):
    yield (computer := Computer(system, web, tmp_path))
    for window in computer.windows:
        window.close()
    shutil.rmtree(tmp_path)
