"""From a command's arguments to an open run and a plan. All that can be checked is, before the run is touched."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2

from sightloop.adapter.training.choice import choose_learning, provide_hog
from sightloop.config import DEFAULT_CLASSES, CameraSettings, Settings
from sightloop.core.errors import InputError
from sightloop.core.tiers import Tier
from sightloop.evaluation.heldout import HeldOut
from sightloop.models.bases.base import open_base
from sightloop.models.bases.choice import choose_model
from sightloop.models.devices import Devices, choose_devices
from sightloop.models.scout import choose_scout
from sightloop.owner.areas import configure_areas
from sightloop.service.plan import Feed, HeldOutFiles, Plan
from sightloop.service.remote.keys import read_keys
from sightloop.service.request import Request, check_held_out, choose_cameras, identity_of, sources_of
from sightloop.storage.buffer import expire
from sightloop.storage.controls import change_controls
from sightloop.storage.history import History
from sightloop.storage.recordings import keep_out
from sightloop.storage.run import HOG, OWN, Camera, Run, own_run, read_manifest
from sightloop.storage.scores import record_given_labels
from sightloop.stream.recording import existing_path
from sightloop.stream.transport import Publisher

_SCOUTED = Tier.BEST, Tier.FAST


@contextmanager
def launch(request: Request, say: Callable[[str], None]) -> Iterator[tuple[Run, Plan]]:
    if (request.heldout is None) != (request.labels is None):
        raise InputError("--heldout and --labels go together")
    names, sources = sources_of(request)
    _check_machines(request)
    if request.heldout and len(sources) > 1 and not request.camera:
        raise InputError("with several cameras, say with --camera which one the held-out clip shows")
    files = (existing_path(request.heldout), existing_path(request.labels or "")) if request.heldout else None
    # A replay has one learner, and a GPU with no camera would have nothing to do.
    devices = choose_devices(request.settings.device, len(sources) if request.live else 1, for_workers=True)
    base, classes, settings = _learning(request, devices)
    heldout = HeldOut(*files, classes) if files else None
    if heldout:
        heldout.check()
        check_held_out(heldout.recording, sources)
    base_is_slow = request.live and not devices.gpus and base not in (HOG, OWN) and open_base(base).is_costly
    scout = choose_scout(settings, classes, base_is_slow) if request.live and request.tier in _SCOUTED else ""
    if settings.publish and request.live:
        Publisher(settings.publish).close()

    with _opened(request.folder, base, classes, settings, say) as run:
        if request.output:
            request.output.touch()
        with run.transaction():
            identities = [identity_of(source) if request.live else None for source in sources]
            cameras = choose_cameras(run, names, identities)
            for camera, configured in zip(cameras, _configured(request, cameras), strict=True):
                _set_up(run, camera, configured)
            scored = run.camera(request.camera) if request.camera else cameras[0]
            if heldout:
                keep_out(run, heldout.recording.fingerprint(), heldout.recording.path)
            for camera in run.cameras():
                record_given_labels(run, camera, heldout.key if heldout and camera == scored else None)
        plan = Plan(
            run.folder,
            tuple(Feed(camera, source) for camera, source in zip(cameras, sources, strict=True)),
            settings,
            request.live,
            request.tier,
            request.seed,
            HeldOutFiles(*files, scored) if files else None,
            request.output,
            devices,
            threads=_shared_threads() if request.live else 0,
            scout=scout,
            base_has_glance=base_is_slow,
            own_base=request.own_base,
            listener=request.listener,
        )
        yield run, plan


@contextmanager
def launch_teacher(
    folder: Path, settings: Settings, address: str, say: Callable[[str], None]
) -> Iterator[tuple[Run, Plan]]:
    if not settings.keys:
        raise InputError("a teacher needs --keys: `sightloop keys` makes them")
    read_keys(settings.keys, teaching=True)
    Publisher(f"tcp://{address}").close()
    devices = choose_devices(settings.device, for_workers=True)
    base, classes, settings = _learning(Request(folder, settings, True), devices)
    with _opened(folder, base, classes, settings, say) as run:
        yield run, Plan(run.folder, (), settings, True, devices=devices, threads=_shared_threads(), teaches_at=address)


@contextmanager
def _opened(
    folder: Path, base: str, classes: list[str], settings: Settings, say: Callable[[str], None]
) -> Iterator[Run]:
    with own_run(folder, base, classes, settings.labelling) as run:
        if base == HOG:
            provide_hog(run.folder, settings, classes, say)
        expire(run, settings.keep_days)
        yield run


def _shared_threads() -> int:
    """The live base leaves half of the cores to the cameras and the learner."""
    return max(cv2.getNumberOfCPUs() // 2, 1)


def _check_machines(request: Request) -> None:
    settings = request.settings
    if settings.teacher and (settings.ray or not request.live):
        raise InputError("a teacher serves `watch` on one machine, so it goes with neither `replay` nor Ray")
    if settings.teacher and not settings.keys:
        raise InputError("a link to a teacher needs this site's --keys: `sightloop keys` makes them")
    if settings.teacher and settings.keys:
        read_keys(settings.keys, teaching=False)
    if request.own_base and (settings.ray or settings.teacher):
        raise InputError("a detector of your own can't be sent to another machine")
    if settings.ray and not importlib.util.find_spec("ray"):
        raise InputError('Ray isn\'t installed: in the checkout, run uv pip install ".[ray]"')


def _learning(request: Request, devices: Devices) -> tuple[str, list[str], Settings]:
    settings, manifest = request.settings, read_manifest(request.folder)
    if not settings.classes and not manifest and any(each.classes for each in settings.cameras):
        every = tuple(name for each in settings.cameras for name in each.classes or DEFAULT_CLASSES)
        settings = settings.model_copy(update={"classes": every})
    base, classes = choose_model(settings, manifest, own=bool(request.own_base))
    settings = choose_learning(settings, base, classes, bool(devices.gpus))
    if manifest and manifest.labelling not in ("", settings.labelling):
        raise InputError(
            f"this run holds {manifest.labelling}: give the settings that made it, or use a new run folder"
        )
    if settings.source and settings.method == ("specialist",) and base != HOG and not settings.scores_source:
        raise InputError("the specialist doesn't train on source images: add --method finetune, or leave --source out")
    if settings.source and base == OWN:
        raise InputError("a detector of your own can't be combined with source images")
    if unknown := [name for each in settings.cameras for name in each.classes if name not in classes]:
        raise InputError(f"a camera asks for {unknown[0]}, but the run's classes are {', '.join(classes)}")
    return base, classes, settings


def _configured(request: Request, cameras: Sequence[Camera]) -> list[CameraSettings | None]:
    """Each camera's entry in the configuration. One that has none keeps what the run holds for it."""
    entries = request.settings.cameras
    if not request.sources:
        return list(entries)
    by_name = {entry.name: entry for entry in reversed(entries)}
    return [by_name.get(camera.name) for camera in cameras]


def _set_up(run: Run, camera: Camera, configured: CameraSettings | None) -> None:
    History(run, camera).begin()
    if configured:
        unwanted = tuple(at for at, name in enumerate(run.classes) if name not in (configured.classes or run.classes))
        change_controls(run, camera, masks=configured.masks, unwanted=unwanted)
        configure_areas(run, camera, configured.areas)
