"""The commands and their options. Each imports its work only when called, so that `--help` is quick."""

import platform
import signal
import sqlite3
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightloop.cli import events, owner, remote
from sightloop.cli.options import (
    AnyRun,
    BaseName,
    CameraName,
    Classes,
    Config,
    Dashboard,
    Device,
    Duration,
    Effort,
    HeldOut,
    Json,
    KeyFile,
    Labels,
    Method,
    Ray,
    RunFolder,
    Source,
    TierName,
    Verbose,
)
from sightloop.cli.terminal import log, start_logging
from sightloop.core.errors import SightloopError
from sightloop.core.tiers import Tier

_DAMAGED = "the run's records are damaged. The next `watch`, `replay` or `teach` on it recovers them"

app = typer.Typer(
    description="An object detector that teaches itself a fixed camera, with no labels.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks show local variables, and those hold passwords.
    pretty_exceptions_enable=False,
)


@app.command()
def demo(
    run: RunFolder = Path("runs/simulated"),
    duration: Duration = 180,
    seed: Annotated[int, Option(min=0, help="Picks the simulated scene.")] = 0,
    config: Config = None,
    device: Device = None,
    dashboard: Dashboard = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Watch a simulated camera, and see AP rise."""
    from sightloop.cli.learn import run_demo
    from sightloop.config import load_settings

    raise typer.Exit(run_demo(run, load_settings(config, device=device, dashboard=dashboard), seed, duration, as_json))


@app.command()
def watch(
    run: RunFolder,
    sources: Annotated[list[str] | None, Argument(help="URLs, USB devices, videos or folders: one a camera.")] = None,
    classes: Classes = None,
    heldout: HeldOut = None,
    labels: Labels = None,
    duration: Duration = None,
    tier: TierName = Tier.BEST,
    output: Annotated[Path | None, Option(metavar="FILE", help="Append detections here, as JSON Lines.")] = None,
    camera: CameraName = None,
    config: Config = None,
    method: Method = None,
    effort: Effort = None,
    base: BaseName = None,
    scout: Annotated[
        str | None, Option(help="A quick generic detector that serves meanwhile: a hub id, a folder, a file, or `off`.")
    ] = None,
    device: Device = None,
    source: Source = None,
    dashboard: Dashboard = None,
    publish: Annotated[str | None, Option(metavar="ADDRESS", help="Publish results over ZeroMQ here.")] = None,
    webhook: Annotated[str | None, Option(metavar="URL", help="Post each event here.")] = None,
    teacher: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Have `sightloop teach` there do the learning.")
    ] = None,
    keys: KeyFile = None,
    ray: Ray = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Detect on live cameras, learn them, and swap better detectors in. An existing run resumes."""
    from sightloop.cli.learn import learn
    from sightloop.config import load_settings
    from sightloop.service.request import Request

    settings = load_settings(
        config,
        classes=classes,
        method=method,
        effort=effort,
        base=base,
        device=device,
        source=source,
        dashboard=dashboard,
        scout=scout,
        publish=publish,
        webhook=webhook,
        teacher=teacher,
        keys=keys,
        ray=ray,
    )
    request = Request(run, settings, True, sources or (), camera, heldout, labels, tier, output=output)
    raise typer.Exit(learn(request, duration, as_json))


@app.command()
def replay(
    run: RunFolder,
    videos: Annotated[list[str] | None, Argument(help="Videos or folders: one camera's recordings, in order.")] = None,
    classes: Classes = None,
    heldout: HeldOut = None,
    labels: Labels = None,
    seed: Annotated[int, Option(min=0, help="The same seed and video give the same model.")] = 0,
    camera: CameraName = None,
    config: Config = None,
    method: Method = None,
    effort: Effort = None,
    base: BaseName = None,
    device: Device = None,
    source: Source = None,
    dashboard: Dashboard = None,
    ray: Ray = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Learn a camera from its recordings. An existing run resumes."""
    from sightloop.cli.learn import learn
    from sightloop.config import load_settings
    from sightloop.service.request import Request

    settings = load_settings(
        config,
        classes=classes,
        method=method,
        effort=effort,
        base=base,
        device=device,
        source=source,
        dashboard=dashboard,
        ray=ray,
    )
    # A replay's answers go nowhere, so no trained model need be run for them.
    request = Request(run, settings, False, videos or (), camera, heldout, labels, Tier.BASE, seed)
    raise typer.Exit(learn(request, None, as_json))


@app.command()
def detect(
    video: Annotated[str, Argument(help="A video, or a folder of them. For a folder the outputs are folders.")],
    output: Annotated[Path, Option(metavar="FILE.json", help="Where to write a COCO results list.")],
    run: AnyRun = None,
    tier: TierName = Tier.BEST,
    classes: Classes = None,
    every: Annotated[int, Option(metavar="N", min=1, help="Detect on frames 0, N, 2N and so on.")] = 1,
    threshold: Annotated[float, Option(metavar="T", min=0, max=1, help="The lowest score to write.")] = 0.01,
    tracks: Annotated[Path | None, Option(metavar="FILE.txt", help="Also write MOTChallenge tracks.")] = None,
    annotated: Annotated[Path | None, Option(metavar="FILE.mp4", help="Also write the video with boxes.")] = None,
    events: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write its events.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Take the camera's zones and lines from here.")] = None,
    camera: CameraName = None,
    base: BaseName = None,
    device: Device = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Detect on a video. It learns nothing, and leaves the run as it is."""
    from sightloop.cli.detect import Task, configured_areas, detect_videos
    from sightloop.cli.measure import PredictorOptions

    task = Task(
        every, threshold, output, tracks, annotated, events, configured_areas(config, camera) if config else None
    )
    raise typer.Exit(detect_videos(video, PredictorOptions(run, tier, classes, base, camera, device), task, as_json))


@app.command("eval")
def evaluate(
    clip: str,
    labels: Annotated[
        str, Option(metavar="FILE", help="The clip's labels, as COCO, MOTChallenge, CVAT XML, or a YOLO folder.")
    ],
    run: AnyRun = None,
    tier: TierName = Tier.BEST,
    classes: Classes = None,
    camera: CameraName = None,
    base: BaseName = None,
    device: Device = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Measure AP on a labelled clip."""
    from sightloop.cli.measure import PredictorOptions, evaluate_clip

    evaluate_clip(clip, labels, PredictorOptions(run, tier, classes, base, camera, device), as_json)


@app.command()
def compare(
    videos: Annotated[list[str], Argument(help="Videos or folders: one camera's recordings, in order.")],
    heldout: Annotated[str, Option(metavar="CLIP", help="A clip to measure AP on. It is never learned from.")],
    labels: Annotated[str, Option(metavar="FILE", help="The held-out clip's labels, in any format that `eval` takes.")],
    output: Annotated[Path, Option(metavar="DIR", help="For the results, and for what resuming needs.")],
    method: Method = None,
    effort: Effort = None,
    schemes: Annotated[str, Option(help="Label schemes, with commas between, such as det,hp,hp-cons.")] = "mined",
    seeds: Annotated[int, Option(min=1, max=100, help="How many times to train each.")] = 3,
    classes: Classes = None,
    config: Config = None,
    base: BaseName = None,
    device: Device = None,
    source: Source = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Train each method with each label scheme, and score every model by itself. It resumes if stopped."""
    from sightloop.cli.compare import run_comparison
    from sightloop.config import load_settings

    settings = load_settings(
        config, classes=classes, method=method, effort=effort, base=base, device=device, source=source
    )
    raise typer.Exit(run_comparison(videos, heldout, labels, output, settings, schemes, seeds, as_json))


@app.command()
def status(run: RunFolder, camera: CameraName = None, as_json: Json = False) -> None:
    """Show what a run has learned, and what serves."""
    from sightloop.cli.report import print_status
    from sightloop.storage.recovery import is_damaged
    from sightloop.storage.run import Run, read_manifest

    if read_manifest(run) and is_damaged(run):
        raise SightloopError(_DAMAGED)
    with Run(run) as opened:
        print_status(opened, opened.camera(camera) if camera else None, as_json)


@app.command()
def probe(
    source: Annotated[str, Argument(help="A camera's URL, a USB device, a video or a folder.")],
    run: Annotated[Path | None, Option(metavar="DIR", help="Check the camera against its certificates.")] = None,
) -> None:
    """Connect to a source, and say what it gives or what is wrong, and how many this machine can keep up with."""
    from sightloop.cli.probe import probe_source

    probe_source(source, run)


@app.command("dashboard")
def show(run: RunFolder, dashboard: Dashboard = None, config: Config = None) -> None:
    """Serve a run's dashboard until Ctrl-C, whether or not another command is running on it."""
    from sightloop.cli.learn import show_run
    from sightloop.config import load_settings

    show_run(run, load_settings(config, dashboard=dashboard))


app.add_typer(events.app)
app.add_typer(owner.app)
app.add_typer(remote.app)


def _explain(error: sqlite3.DatabaseError) -> str:
    from sightloop.core.files import is_disk_full
    from sightloop.storage.recovery import is_damage

    if is_damage(error):
        return _DAMAGED
    advice = ". `sightloop erase` frees room once nothing else has the run open" if is_disk_full(error) else ""
    return f"can't use the run's records: {error}{advice}"


def main() -> None:
    if platform.system() != "Linux":
        sys.exit("sightloop: this needs Linux. Elsewhere, run it in a container or a virtual machine")
    # Set even for SIGINT, which a shell's background jobs inherit as ignored.
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.default_int_handler)
    start_logging()
    try:
        app()
    except SightloopError as error:
        log.error(error)
        sys.exit(error.exit_status)
    except sqlite3.DatabaseError as error:
        log.error(_explain(error))
        sys.exit(1)
    except OSError as error:
        log.error(f"{error.filename or 'error'}: {error.strerror or error}")
        sys.exit(2 if error.filename else 1)
