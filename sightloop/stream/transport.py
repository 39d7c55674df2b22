"""Typed messages between processes over ZeroMQ. Every socket option is set here."""

import threading
from typing import Any

import zmq

from sightloop.codec import from_parts, to_parts

_CREDIT_SECONDS = 5.0
"""A credit that takes longer than this was lost with a receiver that died."""


def _socket(kind: int, depth: int) -> zmq.Socket:
    socket: zmq.Socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.hwm = depth
    socket.reconnect_ivl = 50
    return socket


class Inbox:
    """Receives from any number of senders, each in its turn. Taking a message gives its sender a credit."""

    def __init__(self, endpoint: str, kind: Any, depth: int = 16) -> None:
        self._socket = _socket(zmq.ROUTER, depth)
        self._socket.bind(endpoint)
        self._kind = kind

    def receive(self, seconds: float) -> Any:
        """The next message, or None if none comes in time."""
        if not self._socket.poll(int(seconds * 1000)):
            return None
        sender, wants_credit, *parts = self._socket.recv_multipart(copy=False)
        if wants_credit.bytes:
            self._socket.send_multipart([sender, b""])
        return from_parts([part.buffer for part in parts], self._kind)

    def close(self) -> None:
        self._socket.close()


class Outbox:
    """Sends to one inbox. Safe to share between threads."""

    def __init__(self, endpoint: str, depth: int = 16) -> None:
        self._socket = _socket(zmq.DEALER, depth)
        self._socket.connect(endpoint)
        self._lock = threading.Lock()

    def send(self, message: object, seconds: float = 0) -> bool:
        """Queue a message. False if the queue stayed full for that long."""
        with self._lock:
            return self._queue(message, seconds, b"")

    def hand_over(self, message: object) -> None:
        """Send, and wait until the receiver takes it.

        Sockets buffer far more than their stated depth, so this is the only way to keep a backlog from forming.
        """
        with self._lock:
            while self._socket.poll(0):
                self._socket.recv()
            if self._queue(message, _CREDIT_SECONDS, b"credit") and self._socket.poll(int(_CREDIT_SECONDS * 1000)):
                self._socket.recv()

    def close(self) -> None:
        self._socket.close()

    def _queue(self, message: object, seconds: float, wants_credit: bytes) -> bool:
        if not self._socket.poll(int(seconds * 1000), zmq.POLLOUT):
            return False
        self._socket.send_multipart([wants_credit, *to_parts(message)], copy=False)
        return True
