import tempfile
import threading

import pytest

from sightloop.stream.simulated import SimulatedCamera
from sightloop.stream.transport import Inbox, Outbox
from sightloop.types import Frame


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


def test_handing_over_waits_for_the_receiver(boxes):
    inbox, outbox = boxes
    sender = threading.Thread(target=outbox.hand_over, args=(SimulatedCamera().frame(0),))
    sender.start()
    sender.join(0.3)
    assert sender.is_alive()
    assert inbox.receive(5).index == 0
    sender.join()
