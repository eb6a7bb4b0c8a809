"""How visitors share the interpreter and the socket."""

import socket
import threading

import pytest

from metadid_core import turns
from pages.shared.server import send_at_once


@pytest.fixture(autouse=True)
def long_precedence(monkeypatch):
    monkeypatch.setattr(turns, "PRECEDENCE", 60)
    monkeypatch.setattr(turns, "_own", threading.local())


@pytest.mark.parametrize("wait", [turns.give_way, turns.share])
def test_other_work_waits_until_a_run_is_over(wait):
    other = threading.Thread(target=wait)
    with turns.first():
        other.start()
        other.join(0.1)
        assert other.is_alive()
    other.join(30)
    assert not other.is_alive()


def test_a_run_waits_for_nobody_while_it_has_precedence():
    other = threading.Thread(target=turns.first()(turns.share))
    with turns.first():
        other.start()
        other.join(30)
        assert not other.is_alive()


def test_a_visitors_connection_sends_at_once():
    with socket.create_server(("127.0.0.1", 0)) as server:
        send_at_once()
        with socket.create_connection(server.getsockname()), server.accept()[0] as accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
