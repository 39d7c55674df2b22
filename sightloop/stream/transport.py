"""Typed messages between processes over ZeroMQ. Every socket option is set here."""

import errno
import functools
import itertools
import os
import queue
import socket as unix
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import zmq
from zmq.auth.thread import ThreadAuthenticator

from sightloop.core.codec import from_parts, to_parts
from sightloop.core.errors import InputError

_CONNECTING_SECONDS = 3.0


@dataclass(frozen=True)
class Curve:
    """What a link that leaves the machine must have."""

    secret: str = field(repr=False)
    peers: Sequence[str]
    """The public keys that an inbox admits, or the one that an outbox expects."""
    most_bytes: int
    """A peer that sends a larger message is dropped."""

    def callback(self, domain: str, key: bytes) -> bool:
        return key.decode() in self.peers


def _socket(kind: int, depth: int, curve: Curve | None = None, context: zmq.Context | None = None) -> zmq.Socket:
    socket: zmq.Socket = (context or zmq.Context.instance()).socket(kind)
    socket.linger = 0
    socket.hwm = depth
    socket.reconnect_ivl = 50
    if curve:
        socket.curve_secretkey, socket.curve_publickey = curve.secret.encode(), zmq.curve_public(curve.secret.encode())
        socket.maxmsgsize, socket.reconnect_ivl_max, socket.ipv6 = curve.most_bytes, 2000, True
        # A link that is cut says nothing, so it is probed. Nothing is queued for one that isn't up.
        socket.heartbeat_ivl, socket.heartbeat_timeout, socket.immediate = 5000, 60000, True
    return socket


def _bind(socket: zmq.Socket, endpoint: str) -> zmq.Socket:
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"can't listen on {endpoint}: {zmq.strerror(error.errno or 0)}") from None
    return socket


def is_listening(endpoint: str) -> bool:
    """Whether a process of this machine holds that `ipc://` endpoint. A frozen one does, and a killed one doesn't."""
    with unix.socket(unix.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(endpoint.removeprefix("ipc://")) in (0, errno.EAGAIN)


class Inbox:
    """Receives from any number of senders, each in its turn."""

    def __init__(self, endpoint: str, kind: Any, depth: int = 16, curve: Curve | None = None) -> None:
        # Without an authenticator, which serves a whole context, CURVE admits whoever knows the public key.
        self._guard = ThreadAuthenticator(zmq.Context()) if curve else None
        socket = _socket(zmq.ROUTER, depth, curve, self._guard.context if self._guard else None)
        if self._guard:
            self._guard.start()
            self._guard.configure_curve_callback("sightloop", curve)
            socket.curve_server, socket.zap_domain = True, b"sightloop"
        self._socket, self._kind = _bind(socket, endpoint), kind
        self._asker: list[Any] = []
        self.peer = ""
        """The public key of the latest message's sender, on a CURVE link."""

    def receive(self, seconds: float) -> Any:
        """The next message, or None if none comes in time."""
        if not self._socket.poll(int(seconds * 1000)):
            return None
        sender, ticket, *parts = self._socket.recv_multipart(copy=False)
        self._asker, self.peer = [sender, ticket], str(ticket.get("User-Id")) if self._guard else ""
        if not parts:
            raise ValueError("an empty message")
        return from_parts([part.buffer for part in parts], self._kind)

    def reply(self, answer: object) -> None:
        """To the latest message, if its sender waits for one. A reply that can't be sent at once is dropped."""
        _, ticket = self._asker
        if len(ticket):
            self._socket.send_multipart([*self._asker, *to_parts(answer)], copy=False)

    def answer_concurrently(self, answer: Callable[[Any], object], threads: int) -> None:
        """Replies to each message with what `answer` makes of it, unless that is None. Ends only if that raises."""
        executor, poller, wakeup = ThreadPoolExecutor(threads), zmq.Poller(), os.eventfd(0)
        finished: queue.SimpleQueue[tuple[list[Any], Future[object]]] = queue.SimpleQueue()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(wakeup, zmq.POLLIN)

        def hand_back(asker: list[Any], future: Future[object]) -> None:
            finished.put((asker, future))
            os.eventfd_write(wakeup, 1)

        # Only this thread may touch the socket.
        while True:
            ready = dict(poller.poll())
            for _ in range(os.eventfd_read(wakeup) if wakeup in ready else 0):
                self._asker, future = finished.get()
                if future.result() is not None:
                    self.reply(future.result())
            if self._socket in ready and (message := self.receive(0)) is not None:
                executor.submit(answer, message).add_done_callback(functools.partial(hand_back, self._asker))

    def close(self) -> None:
        self._socket.close()
        if self._guard:
            self._guard.stop()


class Outbox:
    """Sends to one inbox. Safe to share between threads."""

    def __init__(self, endpoint: str, depth: int = 16, curve: Curve | None = None) -> None:
        self._socket = _socket(zmq.DEALER, depth, curve)
        self._drops = self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) if curve else None
        if curve:
            self._socket.curve_serverkey = curve.peers[0].encode()
        self._socket.connect(endpoint)
        self._lock, self._tickets = threading.Lock(), itertools.count()

    def send(self, message: object, seconds: float = 0) -> bool:
        """Queue a message. False if the queue stayed full for that long."""
        with self._lock:
            return self._queue(message, seconds, b"")

    def ask(self, message: object, kind: Any, seconds: float) -> Any:
        """The reply, or None if none comes in time or a CURVE link drops."""
        with self._lock:
            ticket, deadline, poller = b"%d" % next(self._tickets), time.monotonic() + seconds, zmq.Poller()
            for socket in filter(None, (self._socket, self._drops)):
                poller.register(socket, zmq.POLLIN)
            while self._drops and self._drops.poll(0):
                self._drops.recv_multipart()
            asked = self._queue(message, min(seconds, _CONNECTING_SECONDS) if self._drops else seconds, ticket)
            while asked and self._socket in dict(poller.poll(max(int((deadline - time.monotonic()) * 1000), 0))):
                answered, *parts = self._socket.recv_multipart()
                if answered == ticket:
                    return from_parts(parts, kind)
        return None

    def close(self) -> None:
        if self._drops:
            self._socket.disable_monitor()
            self._drops.close()
        self._socket.close()

    def _queue(self, message: object, seconds: float, ticket: bytes) -> bool:
        if not self._socket.poll(int(seconds * 1000), zmq.POLLOUT):
            return False
        self._socket.send_multipart([ticket, *to_parts(message)], copy=False)
        return True


class Publisher:
    """For any number of subscribers. One that falls behind loses messages, and holds nobody up."""

    def __init__(self, endpoint: str) -> None:
        socket = _socket(zmq.PUB, 1000)
        socket.maxmsgsize = 1024
        self._socket = _bind(socket, endpoint)

    def publish(self, topic: str, content: bytes) -> None:
        self._socket.send_multipart([topic.encode(), content])

    def close(self) -> None:
        self._socket.close()
