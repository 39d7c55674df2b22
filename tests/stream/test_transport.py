import tempfile
import threading

import pytest
import zmq

from sightloop.core.types import Frame
from sightloop.stream.simulated import SimulatedCamera
from sightloop.stream.transport import Curve, Inbox, Outbox
from testbed.processes import free_port


@pytest.fixture
def boxes():
    with tempfile.TemporaryDirectory() as folder:
        inbox, outbox = Inbox(f"ipc://{folder}/a", Frame, depth=1), Outbox(f"ipc://{folder}/a", depth=1)
        yield inbox, outbox
        inbox.close()
        outbox.close()


def test_a_frame_arrives_whole(boxes):
    inbox, outbox = boxes
    sent = SimulatedCamera().frame(7)
    assert outbox.send(sent, 5)
    received = inbox.receive(5)
    assert (received.index, received.time, received.size) == (7, sent.time, sent.size)
    assert (received.image == sent.image).all()


def test_a_sender_is_told_when_the_receiver_falls_behind(boxes):
    frame = SimulatedCamera().frame(0)
    assert not all(boxes[1].send(frame) for _ in range(100))


def test_a_reply_that_comes_too_late_is_not_taken_for_the_next(boxes):
    inbox, outbox = boxes
    assert outbox.ask(SimulatedCamera().frame(1), int, 0.2) is None
    inbox.reply(inbox.receive(5).index)
    (receiver := threading.Thread(target=lambda: inbox.reply(inbox.receive(5).index))).start()
    assert outbox.ask(SimulatedCamera().frame(2), int, 5) == 2
    receiver.join()


@pytest.mark.parametrize(("listed", "size", "heard"), [(True, 100, True), (False, 100, False), (True, 5000, False)])
def test_a_curve_link_admits_only_listed_keys_and_small_messages(listed, size, heard):
    (server, server_secret), (site, site_secret), (other, _) = (
        [k.decode() for k in zmq.curve_keypair()] for _ in "abc"
    )
    address = f"tcp://127.0.0.1:{free_port()}"
    inbox = Inbox(address, bytes, 4, Curve(server_secret, [site if listed else other], 1000))
    plain, outbox = Outbox(address), Outbox(address, 4, Curve(site_secret, [server], 1000))
    plain.send(b"with no key at all")
    outbox.send(bytes(size), 1)
    assert (inbox.receive(5 if heard else 0.5), inbox.peer) == ((bytes(size), site) if heard else (None, ""))
    for each in plain, outbox, inbox:
        each.close()
