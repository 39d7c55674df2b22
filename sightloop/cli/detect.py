"""`detect`, on a video or on a folder of them."""

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
from rich.progress import Progress

from sightloop.cli.measure import PredictorOptions, progress_bar, served
from sightloop.cli.terminal import complain, results
from sightloop.core.codec import digest
from sightloop.core.errors import InputError
from sightloop.outputs.writers import annotated_video, coco_results, mot_tracks
from sightloop.serving.offline import OfflineDetector
from sightloop.serving.results import Reporter
from sightloop.stream.ahead import ahead
from sightloop.stream.recording import BadRecording, CutShort, Recording, existing_path, find_recordings


@dataclass(frozen=True)
class Task:
    every: int
    threshold: float
    output: Path
    tracks: Path | None
    annotated: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.output, self.tracks, self.annotated) if path]


def detect_videos(name: str, choice: PredictorOptions, task: Task, as_json: bool) -> int:
    """Returns the exit status."""
    source, counts = existing_path(name), Counter[str]()
    recording = None if source.is_dir() else Recording(source)
    _check(task, source)
    # Decoding has a core of its own, and a pool of OpenCV's would only take turns with it.
    detector = choice.open(spare_cores=1)
    cv2.setNumThreads(1)
    with progress_bar() as bar:
        if recording:
            _detect(recording, detector, task, counts, bar)
        else:
            _detect_folder(source, detector, task, counts, bar, choice.base)

    if as_json:
        keys = ("frames", "detections", "damaged", *(() if recording else ("videos", "skipped", "failed")))
        about = {"served": detector.served, "classes": detector.wanted, "partial": bool(counts["failed"])}
        print(json.dumps({**{key: counts[key] for key in keys}, **about}))
    else:
        done = f"{counts['detections']} detections in {task.output}, from {counts['frames']} frames"
        skipped = f"; {counts['skipped']} videos were done already" * bool(counts["skipped"])
        results.print(f"{done} ({served(detector)}){skipped}", soft_wrap=True)
    return int(bool(counts["failed"]))


def _check(task: Task, source: Path) -> None:
    if len({path.resolve() for path in task.paths}) < len(task.paths) and not source.is_dir():
        raise InputError("--output, --tracks and --annotated must be different files")
    for path in task.paths:
        if source.is_dir() and (
            path.is_file() or (path == task.annotated and path.resolve().is_relative_to(source.resolve()))
        ):
            raise InputError(
                f"can't write to {path}: it must be a folder, and annotated videos can't go among the others"
            )
        if not source.is_dir() and (
            path.is_dir() or not path.parent.is_dir() or (path.exists() and path.samefile(source))
        ):
            raise InputError(f"can't write {path}: it must be a file in a folder that exists, and not the video")


def _detect_folder(
    folder: Path, detector: OfflineDetector, task: Task, counts: Counter[str], bar: Progress, base: str | None
) -> None:
    """Each finished video is noted with all that its results depend on, so that it isn't done twice."""
    task.output.mkdir(parents=True, exist_ok=True)
    journal = task.output / "finished.log"
    finished = (
        dict(line.split()[:2] for line in journal.read_text().splitlines() if " " in line) if journal.exists() else {}
    )
    for path in bar.track(find_recordings(str(folder)), description="videos"):
        counts["videos"] += 1
        name = path.relative_to(folder)
        own = replace(
            task,
            output=task.output / f"{name}.json",
            tracks=task.tracks and task.tracks / f"{name}.txt",
            annotated=task.annotated and task.annotated / f"{name}.mp4",
        )
        try:
            recording, failed = Recording(path), counts["failed"]
            key, value = (digest(each) for each in (name, (recording.fingerprint(), own, detector.identity, base)))
            if finished.get(key) == value and all(each.exists() for each in own.paths):
                counts["skipped"] += 1
                continue
            for each in own.paths:
                each.parent.mkdir(parents=True, exist_ok=True)
            _detect(recording, detector, own, counts, bar)
            with journal.open("a") as log:
                log.write(f"{key} {value if counts['failed'] == failed else 'partial'}\n")
        except BadRecording as error:
            complain(str(error))
            counts["failed"] += 1


def _detect(recording: Recording, detector: OfflineDetector, task: Task, counts: Counter[str], bar: Progress) -> None:
    detector.start(recording)
    reporter, shown = Reporter("", detector.wanted), bar.add_task("detecting", total=recording.expected_frames or None)
    with ExitStack() as stack:
        stack.callback(bar.remove_task, shown)
        write = stack.enter_context(coco_results(task.output))
        wanted = (mot_tracks, task.tracks), (annotated_video, task.annotated)
        tracked = [stack.enter_context(writer(path)) for writer, path in wanted if path]
        try:
            for frame in ahead(recording.frames(lambda index, _: index % task.every == 0)):
                bar.update(shown, completed=frame.index)
                answer = detector.answer(frame)
                write(frame, found := answer.found.above(task.threshold))
                counts["detections"] += len(found)
                if tracked:
                    result = reporter.report(frame, answer)
                    for each in tracked:
                        each(frame, result)
        except CutShort as error:
            complain(str(error))
            counts["failed"] += 1
    counts.update(frames=recording.decoded, damaged=recording.damaged)
    if recording.damaged:
        complain(f"{recording.path}: {recording.damaged} frames were decoded from damaged data")
