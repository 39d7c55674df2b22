"""What a `watch` or a `replay` was asked to do, and the sources that it names."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sightloop.config import CameraSettings, Settings
from sightloop.core.errors import InputError
from sightloop.core.tiers import Tier
from sightloop.storage.run import Camera, Run
from sightloop.stream.address import Address
from sightloop.stream.recording import Recording, find_recordings
from sightloop.stream.source import Source, parse_source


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


def sources_of(request: Request) -> tuple[list[str | None], list[Source]]:
    """Each camera's name, if it was given one, and its source."""
    return _cameras(request) if request.live else _recordings(request)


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
        sources: list[Source] = [list(map(Path.absolute, find_recordings(each.source))) for each in listed]
        return [each.name or request.camera for each in listed], sources
    paths = [path for name in request.sources for path in find_recordings(name)]
    if not paths:
        raise InputError("name a video or a folder, or list cameras with their recordings in a --config file")
    if request.settings.ray:
        paths = [path.absolute() for path in paths]
    if len(paths) == 1:
        Recording(paths[0])
    return [request.camera], [paths]


def check_held_out(clip: Recording, sources: Sequence[Source]) -> None:
    paths = (path for source in sources if isinstance(source, list) for path in source)
    if any(path.exists() and path.samefile(clip.path) for path in paths):
        raise InputError(f"{clip.path} is both the held-out clip and something to learn from; keep it apart")


def identity_of(source: Source) -> str:
    """What a run knows it again by."""
    if isinstance(source, Address):
        return source.identity
    if not isinstance(source, list):
        return str(source)
    return os.fsencode(os.path.commonpath([path.absolute() for path in source])).decode(errors="replace")


def choose_cameras(run: Run, names: Sequence[str | None], sources: Sequence[str | None]) -> list[Camera]:
    """One camera for each source: by its name, else by its source, else the run's only one, else a new one."""
    known, sources = run.cameras(), [source and run.with_hashed_path(source) for source in sources]
    chosen = list(names)
    for position, source in enumerate(sources):
        if source and not names[position]:
            matches = [camera.name for camera in known if camera.source == source and camera.name not in names]
            if len(matches) > 1 or list(zip(names, sources, strict=True)).count((None, source)) > 1:
                raise InputError(f"several cameras are at {source}: name each in a --config file, or one with --camera")
            chosen[position] = matches[0] if matches else None
    if chosen == [None] and len(known) == 1:
        chosen = [known[0].name]
    elif chosen == [None] and known and sources == [None]:
        raise InputError(f"say with --camera which of the run's cameras is meant: {', '.join(c.name for c in known)}")
    taken = {*chosen, *(camera.name for camera in known)}
    fresh = (name for name in map("camera-{}".format, itertools.count(1)) if name not in taken)
    chosen_names = [name or next(fresh) for name in chosen]
    if len(set(chosen_names)) < len(chosen_names):
        raise InputError("two cameras have the same name")
    return [run.register(name, source) for name, source in zip(chosen_names, sources, strict=True)]
