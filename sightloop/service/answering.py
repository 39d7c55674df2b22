"""The side of a process that holds detectors, and looks at other processes' frames."""

import functools
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.structs import replace

from sightloop.core.pictures import size_of
from sightloop.models.bases.base import Base
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector
from sightloop.models.trained import load_detector, unless_unusable
from sightloop.service.messages import DetectReply, DetectRequest, Look
from sightloop.service.plan import Plan
from sightloop.service.workers.context import Context
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.transport import Inbox

_log = logging.getLogger(__name__)

Finder = Callable[[Look], Detector]
_MOST_REMEMBERED = 1000


def detector_finder(plan: Plan, base: Base, compute: Compute) -> Finder:
    """It keeps two versions loaded for each camera, and two for the scorer."""

    @functools.lru_cache(2 * len(plan.feeds) + 2)
    def version(camera_id: int, number: int) -> Detector:
        with Run(plan.folder) as run:
            camera = run.camera_with_id(camera_id)
            return load_detector(ModelStore(run, camera).load(number), compute)

    return lambda look: getattr(base, look) if isinstance(look, str) else version(*look)


def answer_look(asked: DetectRequest, detector_for: Finder) -> DetectReply | None:
    """None if nobody waits for it any more."""
    if time.monotonic() > asked.deadline:
        return None
    if isinstance(asked.look, str):
        return detector_for(asked.look).detect(asked.frame, asked.background)
    try:
        with unless_unusable():
            return detector_for(asked.look).detect(asked.frame, asked.background)
    except DamagedCheckpoint as error:
        _log.debug(str(error))
        return "refused"


def answer_next_look(inbox: Inbox, detector_for: Finder) -> None:
    """Waits briefly for one request."""
    if (asked := inbox.receive(0.2)) and (reply := answer_look(asked, detector_for)) is not None:
        inbox.reply(reply)


def answer_live_looks(context: Context, detector_for: Finder) -> None:
    """For ever. The first look of each kind and size may take a minute to convert, so the others go on beside it."""
    inbox, loader = context.inbox(DetectRequest, depth=2), ThreadPoolExecutor(1)
    first_looks: dict[object, Future[DetectReply | None]] = {}
    while True:
        context.heartbeat()
        if not (asked := inbox.receive(0.2)):
            continue
        kind = asked.look, size_of(asked.frame.image)
        if kind not in first_looks:
            if len(first_looks) >= _MOST_REMEMBERED:
                del first_looks[next(iter(first_looks))]
            first_looks[kind] = loader.submit(answer_look, replace(asked, deadline=math.inf), detector_for)
        if not first_looks[kind].done():
            inbox.reply("loading")
        elif first_looks[kind].result() == "refused":
            inbox.reply("refused")
        elif (reply := answer_look(asked, detector_for)) is not None:
            inbox.reply(reply)
