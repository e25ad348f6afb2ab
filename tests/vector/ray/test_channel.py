import socket
import threading

import pytest

from puffer.vector.ray.channel import Listener, TcpChannel, wait


@pytest.fixture
def listener():
    """Serves each message reversed."""
    listener = Listener("127.0.0.1")
    server = threading.Thread(target=listener.serve, args=[lambda data: data[::-1]], daemon=True)
    server.start()
    yield listener
    server.join(30)
    assert not server.is_alive()


def test_messages_too_large_for_the_buffers_cross_both_ways_in_order(listener):
    ours, replies = TcpChannel(listener.invitation), []
    requests = [b"ab" * 2**23, b"", b"cd" * 2**23, b"xyz"]
    for request in requests:
        ours.ask(request, replies.append)
    while len(replies) < len(requests):
        wait([ours], 1.0)
        ours.pump()
    ours.close()
    assert replies == [request[::-1] for request in requests]


def test_only_the_invited_are_served_and_only_once(listener):
    host, port, secret = listener.invitation
    with pytest.raises(ConnectionError):
        TcpChannel((host, port, bytes(len(secret))))
    ours, replies = TcpChannel(listener.invitation), []
    ours.ask(b"12", replies.append)
    wait([ours], 30.0)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((host, port))
    ours.close()


def test_a_message_that_an_interrupt_has_torn_is_never_followed_by_another(listener, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    ours = TcpChannel(listener.invitation)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ours, "_flush", interrupt)
        ours.ask(b"1", print)
    with pytest.raises(ConnectionError, match="interrupt"):
        ours.ask(b"2", print)
    ours.close()
