"""From a command's arguments to an open run and a plan. All that can be checked is, before the run is touched."""

import importlib.util
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2

from sightloop.adapter.buffer import expire
from sightloop.adapter.controls import change_controls
from sightloop.config import DEFAULT_CLASSES, CameraSettings, Settings
from sightloop.errors import InputError
from sightloop.evaluation.heldout import HeldOut
from sightloop.models.history import History, Lineup
from sightloop.run import HOG, OWN, Camera, Run, own_run, read_manifest
from sightloop.service.choices import choose_cameras, choose_learning, choose_model, provide_hog
from sightloop.service.plan import Feed, HeldOutFiles, Plan
from sightloop.service.remote.keys import read_keys
from sightloop.stream.recording import Recording, existing_path, find_recordings
from sightloop.stream.source import Source, parse_source
from sightloop.stream.transport import Publisher
from sightloop.tiers import Tier


@dataclass(frozen=True)
class Request:
    folder: Path
    settings: Settings
    live: bool
    sources: Sequence[str] = ()
    camera: str | None = None
    """The name of the one camera, or with several, of the one that the held-out clip shows."""
    heldout: str | None = None
    labels: str | None = None
    tier: Tier = Tier.BEST
    seed: int = 0
    output: Path | None = None
    own_base: str = ""
    listener: str = ""


@contextmanager
def launch(request: Request, say: Callable[[str], None]) -> Iterator[tuple[Run, Plan]]:
    if (request.heldout is None) != (request.labels is None):
        raise InputError("--heldout and --labels go together")
    names, sources = _cameras(request) if request.live else _recordings(request)
    _check_machines(request)
    if request.heldout and len(sources) > 1 and not request.camera:
        raise InputError("with several cameras, say with --camera which one the held-out clip shows")
    files = (existing_path(request.heldout), existing_path(request.labels or "")) if request.heldout else None
    base, classes, settings = _learning(request)
    heldout = HeldOut(*files, classes) if files else None
    if heldout:
        heldout.check()
        check_held_out(heldout.recording, sources)
    if settings.publish and request.live:
        Publisher(settings.publish).close()

    with own_run(request.folder, base, classes, settings.labelling) as run:
        if base == HOG:
            provide_hog(run.folder, settings, classes, say)
        if request.output:
            request.output.touch()
        expire(run, settings.keep_days)
        with run.transaction():
            cameras = choose_cameras(run, names, [_shown(source) if request.live else None for source in sources])
            for camera, configured in zip(cameras, _configured(request, cameras), strict=True):
                _set_up(run, camera, configured)
            scored = run.camera(request.camera) if request.camera else cameras[0]
            if heldout:
                # One curve is on one clip. The stored versions are scored again on a new one.
                run.db.execute(
                    "DELETE FROM scores WHERE heldout != ? AND history IN (SELECT id FROM history WHERE camera = ?)",
                    (heldout.key, scored.id),
                )
        plan = Plan(
            run.folder,
            tuple(Feed(camera, source) for camera, source in zip(cameras, sources, strict=True)),
            settings,
            request.live,
            request.tier,
            request.seed,
            HeldOutFiles(*files, scored) if files else None,
            request.output,
            # Live workers run at once and share the cores. A replay's take turns.
            threads=max(cv2.getNumberOfCPUs() // 2, 1) if request.live else 0,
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
    base, classes, settings = _learning(Request(folder, settings, True))
    with own_run(folder, base, classes, settings.labelling) as run:
        if base == HOG:
            provide_hog(run.folder, settings, classes, say)
        expire(run, settings.keep_days)
        threads = max(cv2.getNumberOfCPUs() // 2, 1)
        yield run, Plan(run.folder, (), settings, True, threads=threads, teaches_at=address)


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
        raise InputError('Ray isn\'t installed: in the checkout, run pip install ".[ray]"')


def _learning(request: Request) -> tuple[str, list[str], Settings]:
    settings, manifest = request.settings, read_manifest(request.folder)
    if not settings.classes and not manifest and any(each.classes for each in settings.cameras):
        every = tuple(name for each in settings.cameras for name in each.classes or DEFAULT_CLASSES)
        settings = settings.model_copy(update={"classes": every})
    base, classes = choose_model(settings, manifest, own=bool(request.own_base))
    settings = choose_learning(settings, base, classes)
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
    return [next((each for each in entries if each.name == camera.name), None) for camera in cameras]


def _set_up(run: Run, camera: Camera, configured: CameraSettings | None) -> None:
    if not History(run, camera).swaps():
        History(run, camera).record(run.seconds, Lineup(), "the base")
    if configured:
        unwanted = tuple(at for at, name in enumerate(run.classes) if name not in (configured.classes or run.classes))
        change_controls(run, camera, masks=configured.masks, unwanted=unwanted)


def _cameras(request: Request) -> tuple[list[str | None], list[Source]]:
    cameras = [CameraSettings(source=source) for source in request.sources] or list(request.settings.cameras)
    if not cameras:
        raise InputError("name a camera URL, a video or a folder, or list cameras in a --config file")
    user, password = os.environ.get("SIGHTLOOP_USER"), os.environ.get("SIGHTLOOP_PASSWORD")
    sources = [parse_source(each.source, each.user or user, each.password or password) for each in cameras]
    return [each.name or (request.camera if len(cameras) == 1 else None) for each in cameras], sources


def _recordings(request: Request) -> tuple[list[str | None], list[Source]]:
    listed = () if request.sources else request.settings.cameras
    if len(listed) > 1 and not (request.settings.ray and all(each.name for each in listed)):
        raise InputError("replaying several cameras at once needs --ray, and a name for each")
    if listed:
        sources: list[Source] = [[path.absolute() for path in find_recordings(each.source)] for each in listed]
        return [each.name or request.camera for each in listed], sources
    if not (
        paths := [
            path.absolute() if request.settings.ray else path
            for name in request.sources
            for path in find_recordings(name)
        ]
    ):
        raise InputError("name a video or a folder, or list cameras with their recordings in a --config file")
    if len(paths) == 1:
        Recording(paths[0])
    return [request.camera], [paths]


def check_held_out(clip: Recording, sources: Sequence[Source]) -> None:
    paths = (path for source in sources if isinstance(source, list) for path in source)
    if any(path.exists() and path.samefile(clip.path) for path in paths):
        raise InputError(f"{clip.path} is both the held-out clip and something to learn from; keep it apart")


def _shown(source: Source) -> str:
    if not isinstance(source, list):
        return str(source)
    return os.fsencode(os.path.commonpath([path.absolute() for path in source])).decode(errors="replace")
