import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from sightloop.models.detector import DetectorRefused, DetectorTimeout
from sightloop.service.answering import answer_live_looks
from sightloop.service.remote_detector import RemoteDetector
from sightloop.stream.simulated import SimulatedCamera
from sightloop.stream.transport import Inbox, Outbox
from testbed.fakes import found
from testbed.processes import wait_for

FRAME = SimulatedCamera().frame(0)


def test_a_look_that_is_loading_holds_up_no_other_and_a_version_that_fails_is_refused(tmp_path):
    address, is_loaded, is_over = f"ipc://{tmp_path}/base", threading.Event(), threading.Event()

    def heartbeat():
        if is_over.is_set():
            raise InterruptedError

    def detector_for(look):
        if look == (1, 7):
            raise RuntimeError("its weights don't fit")
        if look == "published":
            is_loaded.wait()
        return SimpleNamespace(detect=lambda *_: found((0, 0, 9, 9)))

    def outcome(look):
        try:
            return len(RemoteDetector(outbox, look, (60, 60)).detect(FRAME))
        except DetectorTimeout as error:
            return type(error)

    context = SimpleNamespace(heartbeat=heartbeat, inbox=lambda kind, depth: Inbox(address, kind, depth))
    with closing(Outbox(address)) as outbox, ThreadPoolExecutor(1) as executor:
        answering = executor.submit(answer_live_looks, context, detector_for)
        try:
            wait_for(lambda: outcome("glance") == 1, 30)
            assert [outcome(look) for look in ("published", "glance", "published")] == [
                DetectorTimeout,
                1,
                DetectorTimeout,
            ]
            is_loaded.set()
            wait_for(lambda: outcome("published") == 1 and outcome((1, 7)) is DetectorRefused, 30)
        finally:
            is_loaded.set()
            is_over.set()
        with pytest.raises(InterruptedError):
            answering.result()
