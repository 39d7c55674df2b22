"""Serving a recording as `watch` would, with no workers and no change to the run."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.serving import Server
from sightloop.config import Settings, split_names
from sightloop.errors import InputError
from sightloop.models.base import load_base
from sightloop.run import Camera, Run, read_manifest
from sightloop.service.choices import choose_model
from sightloop.service.stored import load_adapted, wanted_seats
from sightloop.stream.recording import Recording
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame


class OfflineDetector:
    def __init__(
        self,
        recording: Recording,
        folder: Path | None,
        settings: Settings,
        tier: Tier,
        camera: str | None,
        complain: Callable[[str], None],
    ) -> None:
        self.served: Counter[str] = Counter()
        self._tier, self._server = tier, Server(None, {})
        asked = split_names(settings.classes)
        with Run(folder) if folder else nullcontext() as run:
            # Some of a run's classes may be asked for.
            if run and set(asked) <= set(run.classes):
                settings = settings.model_copy(update={"classes": None})
            base, self.classes = choose_model(settings, read_manifest(folder) if folder else None)
            if run and run.cameras():
                chosen = run.camera(camera) if camera else _camera_of(recording, run)
                adapted = load_adapted(run, chosen, wanted_seats(run, chosen, tier), complain)
                self._server = Server(ReplayBuffer(run, chosen).background(), adapted)
        if tier is Tier.CANDIDATE and not self._server.adapted:
            raise InputError("--tier candidate needs a --run in which a model has been trained")
        self.wanted = asked or self.classes
        self._base = load_base(run.base if run else base, self.classes)

    def detect(self, frame: Frame) -> Detections:
        """Classes in the result are positions in `wanted`."""
        answer = self._server.answer(frame, self._tier, self._base)
        self.served[answer.model] += 1
        found = answer.found
        if self.wanted == self.classes:
            return found
        positions = [self.wanted.index(name) if name in self.wanted else -1 for name in self.classes]
        found = Detections.of(found.boxes, found.scores, [positions[class_id] for class_id in found.classes])
        return found[found.classes >= 0]


def _camera_of(recording: Recording, run: Run) -> Camera:
    """The camera whose view the recording opens on. If none, any will do: the base will serve."""
    cameras = run.cameras()
    if len(cameras) > 1:
        first = next(iter(recording))
        for camera in cameras:
            if (background := ReplayBuffer(run, camera).background()) and background.fits(first.image):
                return camera
    return cameras[0]
