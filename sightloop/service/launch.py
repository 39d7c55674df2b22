"""From a command's arguments to an open run and a plan. All that can be checked is, before the run is touched."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2

from sightloop.config import CameraSettings, Settings
from sightloop.errors import InputError
from sightloop.evaluation.heldout import HeldOut
from sightloop.models.history import History, Lineup
from sightloop.run import HOG, Run, own_run, read_manifest
from sightloop.service.choices import choose_cameras, choose_learning, choose_model, provide_hog
from sightloop.service.plan import Feed, HeldOutFiles, Plan
from sightloop.stream.recording import Recording, existing_path, find_recordings
from sightloop.stream.source import Source, parse_source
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


@contextmanager
def launch(request: Request, say: Callable[[str], None]) -> Iterator[tuple[Run, Plan]]:
    if (request.heldout is None) != (request.labels is None):
        raise InputError("--heldout and --labels go together")
    names, sources = _cameras(request) if request.live else _recordings(request)
    if request.heldout and len(sources) > 1 and not request.camera:
        raise InputError("with several cameras, say with --camera which one the held-out clip shows")
    files = (existing_path(request.heldout), existing_path(request.labels or "")) if request.heldout else None
    manifest = read_manifest(request.folder)
    base, classes = choose_model(request.settings, manifest)
    settings = choose_learning(request.settings, base, classes)
    if manifest and manifest.labelling not in ("", settings.labelling):
        raise InputError(
            f"this run holds {manifest.labelling}: give the settings that made it, or use a new run folder"
        )
    if settings.source and settings.method == ("specialist",) and base != HOG and not settings.scores_source:
        raise InputError("the specialist doesn't train on source images: add --method finetune, or leave --source out")
    heldout = HeldOut(*files, classes) if files else None
    if heldout:
        heldout.check()
        check_held_out(heldout.recording, sources)

    with own_run(request.folder, base, classes, settings.labelling) as run:
        if base == HOG:
            provide_hog(run.folder, settings, classes, say)
        if request.output:
            request.output.touch()
        with run.transaction():
            cameras = choose_cameras(run, names, [_shown(source) if request.live else None for source in sources])
            for camera in cameras:
                if not History(run, camera).swaps():
                    History(run, camera).record(run.seconds, Lineup(), "the base")
            scored = run.camera(request.camera) if request.camera else cameras[0]
            if heldout:
                # One curve is on one clip. The stored versions are scored again on a new one.
                run.db.execute(
                    "DELETE FROM scores WHERE heldout != ? AND history IN (SELECT id FROM history WHERE camera = ?)",
                    (heldout.key, scored.id),
                )
        feeds = tuple(Feed(camera, source) for camera, source in zip(cameras, sources, strict=True))
        # Live workers run at once and share the cores. A replay's take turns.
        threads = max(cv2.getNumberOfCPUs() // 2, 1) if request.live else 0
        scoring = HeldOutFiles(*files, scored) if files else None
        yield (
            run,
            Plan(
                run.folder,
                feeds,
                settings,
                request.live,
                request.tier,
                request.seed,
                scoring,
                request.output,
                threads,
            ),
        )


def _cameras(request: Request) -> tuple[list[str | None], list[Source]]:
    cameras = [CameraSettings(source=source) for source in request.sources] or list(request.settings.cameras)
    if not cameras:
        raise InputError("name a camera URL, a video or a folder, or list cameras in a --config file")
    user, password = os.environ.get("SIGHTLOOP_USER"), os.environ.get("SIGHTLOOP_PASSWORD")
    sources = [parse_source(each.source, each.user or user, each.password or password) for each in cameras]
    return [each.name or (request.camera if len(cameras) == 1 else None) for each in cameras], sources


def _recordings(request: Request) -> tuple[list[str | None], list[Source]]:
    paths = [path for name in request.sources for path in find_recordings(name)]
    if len(paths) == 1:
        Recording(paths[0])
    return [request.camera], [paths]


def check_held_out(clip: Recording, sources: Sequence[Source]) -> None:
    paths = (path for source in sources if isinstance(source, list) for path in source)
    if any(path.exists() and path.samefile(clip.path) for path in paths):
        raise InputError(f"{clip.path} is both the held-out clip and something to learn from; keep it apart")


def _shown(source: Source) -> str:
    return os.path.commonpath([path.absolute() for path in source]) if isinstance(source, list) else str(source)
