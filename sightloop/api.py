"""sightloop from Python. Its names are imported from the package itself, and `docs/python.md` shows them at work."""

import itertools
import logging
import os
import sys
import tempfile
import threading
import time as clock
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sightloop.config import load_settings
from sightloop.core.areas import Area, Points, checked_areas
from sightloop.core.deployment import THRESHOLD
from sightloop.core.errors import InputError, SightloopError
from sightloop.core.events import Event
from sightloop.core.pictures import size_of
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.models.bases.base import Base, with_second_look
from sightloop.models.bases.own import OwnDetector, OwnFunction
from sightloop.owner.status import CameraStatus, camera_status
from sightloop.service.answering import answer_next_look
from sightloop.service.launch import launch
from sightloop.service.messages import DetectRequest
from sightloop.service.request import Request
from sightloop.service.supervisor import Supervisor
from sightloop.serving.offline import OfflinePredictors
from sightloop.serving.predictor import Predictor
from sightloop.serving.reporter import Reporter
from sightloop.serving.results import Detection, Result
from sightloop.storage.run import Run
from sightloop.stream.transport import Inbox

PathLike = str | os.PathLike[str]
_log = logging.getLogger("sightloop")


class Model:
    """What a run has learned of one camera. Give it that camera's frames in order, from one thread."""

    def __init__(self, predictor: Predictor, classes: list[str], threshold: float, areas: Sequence[Area]) -> None:
        self.classes = classes
        self.events: list[Event] = []
        """Those of the latest frame."""
        self._predictor, self._reporter = predictor, Reporter("", classes, threshold=threshold)
        self._reporter.areas = areas
        self._indices = itertools.count()

    def detect(self, image: np.ndarray, time: float | None = None) -> list[Detection]:
        """`image` is (height, width, 3) RGB bytes. `time` is in seconds, and by default the clock's."""
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise InputError("a frame must be a NumPy array of (height, width, 3) RGB bytes")
        # A copy, since the background may keep it and the caller may reuse it.
        frame = Frame(image.copy(), size_of(image), next(self._indices), clock.monotonic() if time is None else time)
        result = self._reporter.report(frame, self._predictor.predict(frame))
        self.events = result.events
        return result.detections

    def end_tracks(self) -> list[Event]:
        """Call after a video's last frame, for the events of the tracks that are still open."""
        return self._reporter.end()


def load(
    run: PathLike,
    *,
    camera: str | None = None,
    tier: Tier | str = Tier.BEST,
    threshold: float = THRESHOLD,
    base: OwnFunction | None = None,
    device: str = "auto",
    zones: Mapping[str, Points] | None = None,
    lines: Mapping[str, Points] | None = None,
) -> Model:
    """It doesn't change the run. `base` is needed if the run learned from a detector of your own.

    `zones` and `lines`, if either is given, replace those that the run has for the camera.
    """
    with Run(Path(run)) as opened:
        own, name = base and with_second_look(OwnDetector(base, opened.classes)), opened.camera(camera).name
    settings = load_settings(None, device=device)
    predictors = OfflinePredictors(Path(run), settings, _tier(tier), name, own=own)
    predictor = predictors.predictor_for(None)
    is_given = zones is not None or lines is not None
    areas = checked_areas(zones or {}, lines or {}) if is_given else predictor.corrections.controls.areas
    return Model(predictor, predictors.classes, threshold, areas)


def replay(
    videos: PathLike | Sequence[PathLike],
    run: PathLike,
    *,
    camera: str | None = None,
    heldout: tuple[PathLike, PathLike] | None = None,
    seed: int = 0,
    base: str | OwnFunction | None = None,
    config: PathLike | None = None,
    progress: Callable[[float, CameraStatus], object] | None = None,
    **settings: Any,
) -> CameraStatus:
    """Learn a camera from its recordings. `heldout` is a clip and its labels. Raises if any file was bad.

    `progress` is called about twice a second, with the share of the video that has been read and the camera's status.
    """
    request = replace(
        _request(videos, run, camera, heldout, base, config, settings), live=False, tier=Tier.BASE, seed=seed
    )

    def report(supervisor: Supervisor) -> None:
        if progress:
            progress(supervisor.state.share_read, camera_status(supervisor.run, supervisor.plan.feeds[0].camera))

    return _serve(request, base, None, report)


def watch(
    sources: PathLike | Sequence[PathLike],
    run: PathLike,
    *,
    camera: str | None = None,
    heldout: tuple[PathLike, PathLike] | None = None,
    tier: Tier | str = Tier.BEST,
    duration: float | None = None,
    base: str | OwnFunction | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Iterator[Result]:
    """Detect and learn for as long as it is iterated. With no sources, the configuration's cameras are watched."""
    request, closed = _request(sources, run, camera, heldout, base, config, settings), threading.Event()

    def check(_: Supervisor) -> None:
        if closed.is_set():
            raise InterruptedError

    with _inbox(Result, 5000) as (address, inbox):
        request = replace(request, tier=_tier(tier), listener=address)
        with _beside(lambda: _serve(request, base, duration, check), closed) as serving:
            while (result := inbox.receive(0.2)) or not serving.done():
                if result:
                    yield result
            serving.result()


def _request(
    sources: PathLike | Sequence[PathLike],
    run: PathLike,
    camera: str | None,
    heldout: tuple[PathLike, PathLike] | None,
    base: str | OwnFunction | None,
    config: PathLike | None,
    settings: dict[str, Any],
) -> Request:
    names = [os.fspath(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    chosen = load_settings(Path(config) if config else None, base=None if callable(base) else base, **settings)
    clip, labels = (os.fspath(each) for each in heldout) if heldout else (None, None)
    return Request(Path(run), chosen, True, names, camera, clip, labels)


def _serve(request: Request, base: object, duration: float | None, check: Callable[[Supervisor], None]) -> CameraStatus:
    complaints: list[str] = []

    def complain(text: str) -> None:
        complaints[:] = [*complaints[-9:], text]
        _log.warning(text)

    with ExitStack() as stack:
        address, inbox = stack.enter_context(_inbox(DetectRequest, 2))
        run, plan = stack.enter_context(
            launch(replace(request, own_base=address if callable(base) else ""), _log.debug)
        )
        plan.devices.announce()
        looking = None
        if callable(base):
            looking = stack.enter_context(_answering(inbox, with_second_look(OwnDetector(base, run.classes))))

        def refresh() -> None:
            check(supervisor)
            if looking and looking.done():
                looking.result()

        supervisor = Supervisor(run, plan, complain)
        with suppress(InterruptedError):
            supervisor.supervise(duration, refresh)
        if supervisor.exit_status:
            raise SightloopError("; ".join(complaints))
        return camera_status(run, plan.feeds[0].camera)


@contextmanager
def _inbox(kind: object, depth: int) -> Iterator[tuple[str, Inbox]]:
    with tempfile.TemporaryDirectory(prefix="sightloop-") as folder:
        address = f"ipc://{folder}/program"
        with closing(Inbox(address, kind, depth)) as inbox:
            yield address, inbox


@contextmanager
def _beside(work: Callable[[], object], over: threading.Event) -> Iterator[Future[object]]:
    """On a thread that ends when `over` is set. An executor's would keep a program from exiting while it iterates."""
    future: Future[object] = Future()

    def do() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    thread = threading.Thread(target=do, daemon=True)
    thread.start()
    try:
        yield future
    finally:
        over.set()
        if not sys.is_finalizing():
            thread.join()


def _answering(inbox: Inbox, base: Base) -> AbstractContextManager[Future[object]]:
    over = threading.Event()

    def answer() -> None:
        while not over.is_set():
            answer_next_look(inbox, lambda look: getattr(base, str(look)))

    return _beside(answer, over)


def _tier(name: Tier | str) -> Tier:
    if name not in list(Tier):
        raise InputError(f"there is no tier '{name}'; there are: {', '.join(Tier)}")
    return Tier(name)
