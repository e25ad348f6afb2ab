"""A TCP connection from the driver to one actor. A step on it costs far less than a Ray call.

The actor listens for one connection only. Each end proves itself with half of a secret that has
travelled through Ray, before it reads anything else.
"""

import contextlib
import hmac
import os
import secrets
import select
import socket
import struct
import time
from collections import deque
from collections.abc import Callable, Collection

HANDSHAKE = 5.0  # seconds
_SIZE = struct.Struct("<q")  # before each message
_HALF = 16  # bytes of the secret
_CHUNK = 1 << 16
Invitation = tuple[str, int, bytes]  # host, port, secret


def is_allowed() -> bool:
    """Not where Ray encrypts its own traffic, since this is not encrypted."""
    return os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true")


class Listener:
    def __init__(self, host: str) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.create_server((host, 0), family=family)
        self.invitation = host, self._socket.getsockname()[1], secrets.token_bytes(2 * _HALF)

    def serve(self, answer: Callable[[bytes], bytes]) -> None:
        """Answer the driver's messages until it hangs up. If it does not call, just return."""
        with self._socket:
            peer = self._accept()
        if peer is None:
            return
        with contextlib.suppress(ConnectionError), peer, peer.makefile("rb") as reader:
            while header := reader.read(_SIZE.size):
                reply = answer(reader.read(*_SIZE.unpack(header)))
                peer.sendall(_SIZE.pack(len(reply)) + reply)

    def _accept(self) -> socket.socket | None:
        secret, deadline = self.invitation[2], time.monotonic() + HANDSHAKE
        while (left := deadline - time.monotonic()) > 0:
            self._socket.settimeout(left)
            try:
                peer = self._socket.accept()[0]
            except OSError:
                continue
            if _hears(peer, secret[:_HALF]):
                peer.sendall(secret[_HALF:])
                peer.settimeout(None)
                return peer
            peer.close()
        return None


def _hears(peer: socket.socket, expected: bytes) -> bool:
    try:
        peer.settimeout(HANDSHAKE)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return hmac.compare_digest(peer.recv(len(expected)), expected)
    except OSError:
        return False


class TcpChannel:
    """The driver's end. It never blocks but in `wait`, so no message can hang both ends."""

    def __init__(self, invitation: Invitation) -> None:
        host, port, secret = invitation
        self._socket = socket.create_connection((host, port), HANDSHAKE)
        self._socket.sendall(secret[:_HALF])
        if not _hears(self._socket, secret[_HALF:]):
            self.close()
            raise ConnectionError(f"something other than the actor answered at {host}:{port}")
        self._socket.setblocking(False)
        self.fd = self._socket.fileno()
        self._outbox, self._inbox = bytearray(), bytearray(_CHUNK)
        self._filled = 0  # of the inbox
        self._takers: deque[Callable[[bytes], None]] = deque()  # replies come in order
        self._torn = False

    def ask(self, request: bytes, take: Callable[[bytes], None]) -> None:
        """`pump` will give the reply to `take`."""
        self._begin()
        self._takers.append(take)
        self._outbox += _SIZE.pack(len(request)) + request
        self._flush()
        self._torn = False

    def pump(self) -> None:
        """Send and receive what can be at once. An OSError means that the channel is of no use."""
        self._begin()
        self._flush()
        replies: list[bytes] = []
        try:
            while len(replies) < len(self._takers):
                if (reply := self._next_reply()) is not None:
                    replies.append(reply)
        except BlockingIOError:
            pass
        except OSError:
            if not replies:  # or they count, and the next call meets the error again
                raise
        answered = [(self._takers.popleft(), reply) for reply in replies]
        self._torn = False
        for take, reply in answered:
            take(reply)

    def register(self, poll: "select.poll") -> None:
        """Have `poll` return when this is worth pumping."""
        poll.register(self._socket, select.POLLIN | (select.POLLOUT if self._outbox else 0))

    def close(self) -> None:
        self._socket.close()

    def _begin(self) -> None:
        if self._torn:  # bytes may have been sent twice, or read and dropped
            raise ConnectionError("an interrupt cut a message short")
        self._torn = True

    def _next_reply(self) -> bytes | None:
        """The reply that has arrived whole, or else None after one more read of the socket."""
        inbox, filled = self._inbox, self._filled
        size = _SIZE.size + (_SIZE.unpack_from(inbox)[0] if filled >= _SIZE.size else 0)
        if filled >= size:
            with memoryview(inbox) as view:
                reply = bytes(view[_SIZE.size : size])
                view[: filled - size] = view[size:filled]
            self._filled -= size
            return reply
        if size > len(inbox):  # it keeps its size: fresh memory costs more than the copy does
            self._inbox = inbox = inbox + bytes(size - len(inbox))
        with memoryview(inbox) as view:
            if not (count := self._socket.recv_into(view[filled:])):
                raise ConnectionError("its connection closed")
        self._filled += count
        return None

    def _flush(self) -> None:
        try:
            while self._outbox:
                del self._outbox[: self._socket.send(self._outbox)]
        except BlockingIOError:
            pass


def wait(channels: Collection[TcpChannel], seconds: float) -> set[TcpChannel]:
    """Those of `channels` that are worth pumping, as soon as one is, or none after `seconds`."""
    poll = select.poll()
    for channel in channels:
        channel.register(poll)
    woken = {fd for fd, _ in poll.poll(seconds * 1000)}
    return {channel for channel in channels if channel.fd in woken}
