"""The commands that steer a run, running or not, as the dashboard does. Each imports its work only when called."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightloop.cli.options import CameraName, Json, RunFolder
from sightloop.cli.terminal import results
from sightloop.core.errors import InputError, SightloopError
from sightloop.storage.run import Camera, Run

app = typer.Typer()
Version = Annotated[int | None, Argument(min=0, help="As `versions` lists them. 0 is the base.")]


@contextmanager
def _changing(folder: Path, camera: str | None) -> Iterator[tuple[Run, Camera]]:
    with Run(folder, changing=True) as run:
        yield run, run.camera(camera)


@app.command()
def versions(run: RunFolder, camera: CameraName = None, as_json: Json = False) -> None:
    """List every trained version, with why the gate passed or refused it."""
    from sightloop.cli.report import print_versions

    with Run(run) as opened:
        print_versions(opened, opened.camera(camera), as_json)


@app.command()
def rollback(run: RunFolder, version: Version = None, camera: CameraName = None) -> None:
    """Serve any stored version: by default the one before. The gate may move on from it unless you pin it."""
    from sightloop.owner.steering import steer

    with _changing(run, camera) as chosen:
        results.print(steer(*chosen, version="previous" if version is None else version))


@app.command()
def pin(run: RunFolder, version: Version = None, camera: CameraName = None) -> None:
    """Keep serving a version, whatever the gate finds: by default the one that serves now."""
    from sightloop.owner.steering import steer

    with _changing(run, camera) as chosen:
        results.print(steer(*chosen, version=version, pinned=True))


@app.command()
def unpin(run: RunFolder, camera: CameraName = None) -> None:
    """Let the gate choose again. A version that has passed meanwhile serves at once."""
    from sightloop.owner.steering import steer

    with _changing(run, camera) as chosen:
        results.print(steer(*chosen, pinned=False))


@app.command()
def pause(run: RunFolder, camera: CameraName = None) -> None:
    """Stop learning, on one camera or on all. Detection goes on."""
    _set_paused(run, camera, True)


@app.command()
def resume(run: RunFolder, camera: CameraName = None) -> None:
    """Learn again after a pause."""
    _set_paused(run, camera, False)


def _set_paused(folder: Path, camera: str | None, paused: bool) -> None:
    from sightloop.owner.steering import steer

    with Run(folder, changing=True) as run:
        for each in [run.camera(camera)] if camera else run.cameras():
            results.print(steer(run, each, paused=paused))


@app.command()
def clip(
    run: RunFolder,
    video: Annotated[str | None, Argument(help="A recording to hold out, in place of the live camera.")] = None,
    seconds: Annotated[float, Option(min=5, max=86400, help="How long to record for.")] = 120,
    camera: CameraName = None,
) -> None:
    """Make a held-out clip to label in the dashboard. That stretch is never learned from."""
    from sightloop.owner.clips import hold_out, record_clip
    from sightloop.stream.recording import Recording, existing_path

    with _changing(run, camera) as chosen:
        if video:
            hold_out(*chosen, Recording(existing_path(video)))
        else:
            record_clip(*chosen, seconds)
    results.print(
        f"{'Held out' if video else 'It is recorded while the camera is watched'}. Label it in the dashboard."
    )


@app.command()
def erase(
    run: RunFolder,
    camera: CameraName = None,
    clips: Annotated[bool, Option("--clips", help="Its held-out clips and your labels on them too.")] = False,
) -> None:
    """Delete a camera's buffered pictures and its events, for good. What it has learned stays."""
    from sightloop.owner.steering import erase_pictures
    from sightloop.storage.recovery import write_backup

    with Run(run) as opened:  # A migration would need room on the disk.
        chosen = opened.camera(camera)
        is_complete = erase_pictures(opened, chosen, clips)
    write_backup(run)
    if not is_complete:
        raise SightloopError("erased, but another process kept copies in the records' log; run this again")
    results.print(f"{chosen.name}: its buffered pictures{', held-out clips' if clips else ''} and events are erased")


@app.command()
def trust(
    place: Annotated[str, Argument(metavar="HOST:PORT")],
    fingerprint: Annotated[str, Argument(help="The certificate's SHA-256.")],
    run: RunFolder,
) -> None:
    """Accept a camera's new certificate. The message that refused it has the whole command."""
    from sightloop.storage.certificates import trust_certificate

    digits = fingerprint.replace(":", "").lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits) or not re.fullmatch(r"[^/]+:\d+", place):
        raise InputError("give the camera's HOST:PORT, and the 64 hexadecimal digits of its certificate's SHA-256")
    with Run(run, changing=True) as opened:
        trust_certificate(opened, place.lower(), digits)
    results.print(f"{place} is trusted with that certificate, and no other")


class Export(StrEnum):
    ONNX = "onnx"
    FINETUNED = "finetuned"
    LABELS = "labels"


@app.command()
def export(
    what: Annotated[Export, Argument(help="The specialist, the fine-tuned base, or the mined labels.")],
    run: RunFolder,
    output: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    version: Annotated[int | None, Option(min=1, help="By default the one that serves.")] = None,
    camera: CameraName = None,
) -> None:
    """Write what was learned in a form that other programs read."""
    from sightloop.cli.terminal import working
    from sightloop.outputs.export import export_to

    with Run(run) as opened, working():
        done = export_to(output, what, opened, opened.camera(camera), version)
    results.print(done, soft_wrap=True)
