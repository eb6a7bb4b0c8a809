"""Whom the server answers, by default and with the flags in docs/workshop.md. All on loopback."""

import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from tests.browser import harness

ACCEPTED, REFUSED = 101, 403


def handshake(server, host):
    """The status with which the server meets a browser that knows it by the name `host`."""
    with closing(HTTPConnection(server.address, server.port, timeout=30)) as connection:
        headers = {
            "Host": f"{host}:{server.port}",
            "Origin": f"http://{host}:{server.port}",
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": "A" * 22 + "==",
        }
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status


def listening(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def test_by_default_only_this_computer_is_served(server):
    assert listening(server) == {"127.0.0.1"}
    assert handshake(server, "localhost") == ACCEPTED
    assert handshake(server, "elsewhere.example") == REFUSED


def test_the_browser_talks_to_nobody_else(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(urlsplit(request.url)))
    harness.open_screen(page, server)
    assert {url.hostname for url in addresses if url.scheme.startswith("http")} == {"127.0.0.1"}


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only one loopback address")
def test_a_room_is_served_at_the_one_address_given(page, start_server):
    address = "127.0.0.2"
    flags = ["--server.address", address, "--server.allowedHosts", address]
    room = start_server(flags=flags, address=address)
    assert listening(room) == {address}
    assert handshake(room, "elsewhere.example") == REFUSED
    harness.open_screen(page, room)
    page.get_by_test_id("stVegaLiteChart").first.wait_for()
    assert room.url in room.log()
