"""Predictors for recordings or a program's frames, as `watch` would have them, with no change to the run."""

import functools
import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightloop.config import Settings, split_names
from sightloop.core.corrections import Corrections
from sightloop.core.deployment import TierPolicy
from sightloop.core.errors import InputError
from sightloop.core.tiers import Tier
from sightloop.core.types import Checkpoint, Detections, Frame
from sightloop.models.bases.base import Base, load_base
from sightloop.models.bases.choice import choose_model
from sightloop.models.compute import CPU, Compute
from sightloop.models.detector import Detector
from sightloop.models.devices import choose_devices
from sightloop.models.trained import CHEAP, load_detector
from sightloop.serving import view
from sightloop.serving.background import Background, stored_background
from sightloop.serving.inference import LoadedVersion
from sightloop.serving.loading import load_versions, wanted_policies
from sightloop.serving.predictor import Predictor
from sightloop.storage.controls import read_corrections
from sightloop.storage.run import Run, read_manifest
from sightloop.storage.versions import ModelStore
from sightloop.stream.recording import BadRecording, Recording

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _StoredCamera:
    store: ModelStore
    policies: list[TierPolicy]
    background: Background | None
    corrections: Corrections


class _Lazy:
    """Loads its detector when the first frame comes."""

    def __init__(self, load: Callable[[], Detector]) -> None:
        self._load = functools.cache(load)

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        return self._load().detect(frame, background)


class OfflinePredictors:
    """Makes a fresh predictor for each video, and loads each model only once."""

    def __init__(
        self,
        folder: Path | None,
        settings: Settings,
        tier: Tier,
        camera: str | None,
        own: Base | None = None,
        loaded: Base | None = None,
    ) -> None:
        """`loaded` is the `base` of another for the same run.

        Starting a GPU takes seconds, so the device is chosen only if a large model is needed.
        """
        self._folder, self._tier, self._asked_device = folder, tier, settings.device
        self._cameras: list[_StoredCamera] = []
        self._versions: dict[_StoredCamera, dict[Tier, LoadedVersion]] = {}
        asked = split_names(settings.classes)
        with Run(folder) if folder else nullcontext() as run:
            if run and set(asked) <= set(run.classes):  # Some of a run's classes may be asked for.
                settings = settings.model_copy(update={"classes": None})
            base, self._all_classes = choose_model(
                settings, read_manifest(run.folder) if run else None, own is not None
            )
            if run:
                base = run.base
                for each in [run.camera(camera)] if camera else run.cameras():
                    stored = ModelStore(run, each), wanted_policies(run, each, tier), stored_background(run, each)
                    self._cameras.append(_StoredCamera(*stored, read_corrections(run, each)))
        load = functools.cache(lambda: load_base(base, self._all_classes, self._compute))
        self.base = own or loaded or Base(_Lazy(lambda: load().published), _Lazy(lambda: load().second_look))
        self.classes = asked or self._all_classes

    @property
    def identity(self) -> object:
        """Differs if the predictions would."""
        cameras = [(each.policies[:1], each.corrections.key, each.corrections.controls.areas) for each in self._cameras]
        return self._folder and self._folder.absolute(), self._tier, self.classes, cameras

    def predictor_for(self, recording: Recording | None) -> Predictor:
        """That of the camera whose view the recording opens on. It reports `classes`."""
        predictor = Predictor(self.base, self._tier, {})
        if camera := self._camera_for(recording):
            if camera not in self._versions:
                wanted = {self._tier: camera.policies}
                self._versions[camera] = load_versions(camera.store, wanted, self._load)
            background = camera.background and Background.stored(camera.background.image)
            predictor = Predictor(self.base, self._tier, self._versions[camera], background, camera.corrections)
        if self._tier is Tier.CANDIDATE and not predictor.versions:
            raise InputError("--tier candidate needs a --run in which a model has been trained")
        if self.classes != self._all_classes:
            predictor.reported_classes = [self._all_classes.index(name) for name in self.classes]
        return predictor

    def _camera_for(self, recording: Recording | None) -> _StoredCamera | None:
        if not recording or len(self._cameras) < 2:
            return next(iter(self._cameras), None)
        image = next(iter(recording)).image
        for camera in self._cameras:
            if camera.background and camera.background.fits(image):
                return camera
        # A camera's stored background is only its latest, while its versions know the day and the night.
        for camera in self._cameras:
            for checkpoint in camera.store.latest_of_each().values():
                if view.find_view(view.thumbnail(image), checkpoint.views) is not None:
                    return camera
        unknown = f"{recording.path} shows no view that one of the run's cameras has learned"
        if any(camera.corrections for camera in self._cameras):
            raise BadRecording(f"{unknown}: say with --camera whose masks and corrections apply")
        _log.warning(f"{unknown}, so the base serves")
        return None

    @functools.cached_property
    def _compute(self) -> Compute:
        devices = choose_devices(self._asked_device, most_gpus=1)
        devices.announce()
        return devices.compute()

    def _load(self, _: int, checkpoint: Checkpoint) -> Detector:
        compute = CPU if checkpoint.method in CHEAP else self._compute
        return load_detector(checkpoint, compute)
