import tempfile
import threading
from pathlib import Path

from sightloop.config import Settings
from sightloop.evaluation.simulated import write_clip
from sightloop.service.messages import Decoded, SourceEnded, TakeEnded, TakeStarted, ToDetector
from sightloop.service.plan import Feed, Plan
from sightloop.service.workers.context import Context
from sightloop.service.workers.decoder import decode_replay
from sightloop.stream.simulated import SimulatedCamera


def test_a_detector_that_is_still_busy_when_the_decoder_finishes_gets_everything(run, camera, tmp_path):
    write_clip(SimulatedCamera(), range(8), tmp_path / "clip.mp4", tmp_path / "unused.json")
    feed = Feed(camera, [tmp_path / "clip.mp4"])
    plan = Plan(run.folder, (feed,), Settings(), live=False)
    with tempfile.TemporaryDirectory() as sockets:
        inbox = Context("detector", plan, Path(sockets)).inbox(ToDetector, depth=2)
        context = Context("decoder", plan, Path(sockets))
        decoder = threading.Thread(target=decode_replay, args=(context, feed))
        decoder.start()
        received = []
        while SourceEnded not in received:
            decoder.join(0.2)
            message = inbox.receive(10)
            assert message, f"lost what came after {len(received)} messages"
            received.append(type(message))
    assert received == [TakeStarted, *[Decoded] * 8, TakeEnded, SourceEnded]
