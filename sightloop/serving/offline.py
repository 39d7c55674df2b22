"""Serving recordings or a program's frames as `watch` would, with no workers and no change to the run."""

import functools
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightloop.config import Settings, split_names
from sightloop.core.errors import InputError
from sightloop.core.tiers import Tier
from sightloop.core.types import Checkpoint, Detections, Frame
from sightloop.models.bases.base import Base, load_base
from sightloop.models.bases.choice import choose_model
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector
from sightloop.models.devices import Devices, choose_devices
from sightloop.models.trained import CHEAP, load_detector
from sightloop.serving.background import Background, stored_background
from sightloop.serving.loading import load_adapted, wanted_policies
from sightloop.serving.predictor import Adapted, Answer, Server
from sightloop.storage.controls import read_corrections
from sightloop.storage.run import Camera, Run, read_manifest
from sightloop.stream.recording import Recording


class _Lazy:
    """Loads its detector when the first frame comes."""

    def __init__(self, load: Callable[[], Detector]) -> None:
        self._load = functools.cache(load)

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        return self._load().detect(frame, background)


class OfflineDetector:
    def __init__(
        self,
        folder: Path | None,
        settings: Settings,
        tier: Tier,
        camera: str | None,
        complain: Callable[[str], None],
        threads: int = 0,
        own: Base | None = None,
        announce: Callable[[Devices], None] = lambda _: None,
    ) -> None:
        """`threads` are for a specialist, which runs on the CPU. Call `start` before each video.

        Starting a GPU takes seconds, so the device is chosen, and `announce` told, only if a large model is needed.
        """
        self._asked_device, self._announce = settings.device, announce
        self.served: Counter[str] = Counter()
        self._folder, self._tier, self._complain, self._threads = folder, tier, complain, threads
        self._server, self._adapted = Server(None, {}), dict[Camera, dict[Tier, Adapted]]()
        asked = split_names(settings.classes)
        with Run(folder) if folder else nullcontext() as run:
            # Some of a run's classes may be asked for.
            if run and set(asked) <= set(run.classes):
                settings = settings.model_copy(update={"classes": None})
            base, self.classes = choose_model(settings, read_manifest(folder) if folder else None, own is not None)
            name = run.base if run else base
            loaded = functools.cache(lambda: load_base(name, self.classes, self._compute))
            self._base = own or Base(_Lazy(lambda: loaded().published), _Lazy(lambda: loaded().second_look))
            cameras = ([run.camera(camera)] if camera else run.cameras()) if run else []
            self._stored = {c: (stored_background(run, c), read_corrections(run, c)) for c in cameras if run}
            self._wanted = {each: wanted_policies(run, each, tier) for each in cameras if run}
        self.wanted = asked or self.classes

    @property
    def identity(self) -> object:
        """Differs if the answers would."""
        policies = [
            (camera.id, [policies[:1] for policies in wanted.values()]) for camera, wanted in self._wanted.items()
        ]
        corrections = [each.key for _, each in self._stored.values()]
        return self._folder and self._folder.absolute(), self._tier, self.wanted, policies, corrections

    def start(self, recording: Recording | None) -> None:
        """From the stored background of the camera whose view the recording opens on, or else of the first."""
        camera = next(iter(self._stored), None)
        if recording and len(self._stored) > 1:
            first = next(iter(recording)).image
            camera = next((each for each, (seen, _) in self._stored.items() if seen and seen.fits(first)), camera)
        if camera and self._folder:
            if camera not in self._adapted:
                with Run(self._folder) as run:
                    self._adapted[camera] = load_adapted(run, camera, self._wanted[camera], self._complain, self._load)
            seen, corrections = self._stored[camera]
            self._server = Server(seen and Background.stored(seen.image), self._adapted[camera], corrections)
        if self._tier is Tier.CANDIDATE and not self._server.adapted:
            raise InputError("--tier candidate needs a --run in which a model has been trained")

    def answer(self, frame: Frame) -> Answer:
        """Classes in the result are positions in `wanted`."""
        answer = self._server.answer(frame, self._tier, self._base)
        self.served[answer.model] += 1
        if self.wanted == self.classes:
            return answer
        positions = [self.wanted.index(name) if name in self.wanted else -1 for name in self.classes]
        found = Detections.of(answer.found.boxes, answer.found.scores, [positions[at] for at in answer.found.classes])
        return replace(answer, found=found[found.classes >= 0])

    def detect(self, frame: Frame) -> Detections:
        return self.answer(frame).found

    @functools.cached_property
    def _compute(self) -> Compute:
        devices = choose_devices(self._asked_device, most_gpus=1)
        self._announce(devices)
        return devices.compute()

    def _load(self, _: int, checkpoint: Checkpoint) -> Detector:
        return load_detector(
            checkpoint, Compute(threads=self._threads) if checkpoint.method in CHEAP else self._compute
        )
