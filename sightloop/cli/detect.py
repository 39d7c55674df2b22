"""`detect`, on a video or on a folder of them."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
from rich.progress import Progress

from sightloop.cli.measure import PredictorOptions, describe_served, progress_bar
from sightloop.cli.terminal import log, results
from sightloop.config import load_settings
from sightloop.core.areas import Area
from sightloop.core.codec import digest
from sightloop.core.errors import InputError
from sightloop.core.types import Frame
from sightloop.outputs.tally import Tally
from sightloop.outputs.track_file import mot_tracks
from sightloop.outputs.writers import annotated_video, coco_results
from sightloop.serving.inference import Prediction
from sightloop.serving.offline import OfflinePredictors
from sightloop.serving.reporter import Reporter
from sightloop.stream.ahead import ahead
from sightloop.stream.recording import BadRecording, CutShort, Recording, existing_path, find_recordings


@dataclass(frozen=True)
class Task:
    every: int
    threshold: float
    output: Path
    tracks: Path | None
    annotated: Path | None
    events: Path | None
    areas: Sequence[Area] | None
    """In place of those that the run has for the camera."""

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.output, self.tracks, self.annotated, self.events) if path]

    def for_video(self, name: Path) -> Task:
        """For one video of a folder, whose outputs are folders."""
        return replace(
            self,
            output=self.output / f"{name}.json",
            tracks=self.tracks and self.tracks / f"{name}.txt",
            annotated=self.annotated and self.annotated / f"{name}.mp4",
            events=self.events and self.events / f"{name}.csv",
        )


def configured_areas(config: Path, name: str | None) -> list[Area]:
    cameras = load_settings(config).cameras
    chosen = cameras if len(cameras) == 1 else [each for each in cameras if name and each.name == name]
    if not chosen:
        names = ", ".join(str(each.name) for each in cameras if each.name) or "none"
        raise InputError(f"say with --camera which of the cameras in {config} is meant; it names {names}")
    return chosen[0].areas


def detect_videos(name: str, options: PredictorOptions, task: Task, as_json: bool) -> int:
    """Returns the exit status."""
    source = existing_path(name)
    recording = None if source.is_dir() else Recording(source)
    _check(task, source)
    predictors = options.open()
    # Decoding and the network use all the cores, and a pool of OpenCV's would only take turns with them.
    cv2.setNumThreads(1)
    with progress_bar() as bar:
        detection = _Detection(predictors, bar)
        if recording:
            detection.detect_video(recording, task, Path(source.name))
        else:
            detection.detect_folder(source, task, options.base)
        detection.end_tracks()

    counts = detection.counts
    if as_json:
        keys = ["frames", "detections", "damaged"] + ([] if recording else ["videos", "skipped", "failed"])
        about = {"served": detection.served, "classes": predictors.classes, "partial": bool(counts["failed"])}
        about["counts"] = detection.tally.counts()
        print(json.dumps({key: counts[key] for key in keys} | about))
    else:
        done = f"{counts['detections']} detections in {task.output}, from {counts['frames']} frames"
        skipped = f"; {counts['skipped']} videos were done already" if counts["skipped"] else ""
        results.print(f"{done} ({describe_served(detection.served)}){skipped}", soft_wrap=True)
        for line in detection.tally.totals():
            results.print(line, soft_wrap=True)
    return int(bool(counts["failed"]))


def _check(task: Task, source: Path) -> None:
    if source.is_dir():
        for path in task.paths:
            if path.is_file() or (path == task.annotated and path.resolve().is_relative_to(source.resolve())):
                raise InputError(
                    f"can't write to {path}: it must be a folder, and annotated videos can't go among the others"
                )
        return
    if len({path.resolve() for path in task.paths}) < len(task.paths):
        raise InputError("--output, --tracks, --annotated and --events must be different files")
    for path in task.paths:
        if path.is_dir() or not path.parent.is_dir() or (path.exists() and path.samefile(source)):
            raise InputError(f"can't write {path}: it must be a file in a folder that exists, and not the video")


class _Detection:
    def __init__(self, predictors: OfflinePredictors, bar: Progress) -> None:
        self._predictors, self._bar = predictors, bar
        self.counts, self.served = Counter[str](), Counter[str]()
        self.tally = Tally()
        self._reporter = Reporter("", predictors.classes)
        """For all the videos, so that what stands keeps its track into its camera's next one."""
        self._corrections: object = None

    def detect_folder(self, folder: Path, task: Task, base: str | None) -> None:
        """Each finished video is noted with all that its results depend on, so that it isn't done twice."""
        task.output.mkdir(parents=True, exist_ok=True)
        journal = task.output / "finished.log"
        lines = journal.read_text().splitlines() if journal.exists() else []
        finished = dict(line.split()[:2] for line in lines if " " in line)
        for path in self._bar.track(find_recordings(str(folder)), description="videos"):
            self.counts["videos"] += 1
            name = path.relative_to(folder)
            own_task = task.for_video(name)
            try:
                recording = Recording(path, segment=self.counts["videos"])
                inputs = digest((recording.fingerprint(), own_task, self._predictors.identity, base))
                if finished.get(digest(name)) == inputs and all(each.exists() for each in own_task.paths):
                    self.counts["skipped"] += 1
                    continue
                for each in own_task.paths:
                    each.parent.mkdir(parents=True, exist_ok=True)
                is_whole = self.detect_video(recording, own_task, name)
                with journal.open("a") as file:
                    file.write(f"{digest(name)} {inputs if is_whole else 'partial'}\n")
            except BadRecording as error:
                log.warning(str(error))
                self.counts["failed"] += 1

    def detect_video(self, recording: Recording, task: Task, name: Path) -> bool:
        """False if it was cut short."""
        predictor, reporter = self._predictors.predictor_for(recording), self._reporter
        if predictor.corrections is not self._corrections:  # Each camera has its own.
            self.end_tracks()
        self._corrections = predictor.corrections
        reporter.areas = predictor.corrections.controls.areas if task.areas is None else task.areas
        shown, is_whole = self._bar.add_task("detecting", total=recording.expected_frames or None), True
        with ExitStack() as stack:
            stack.callback(self._bar.remove_task, shown)
            write = stack.enter_context(coco_results(task.output))
            track = self._open_tracking(task, name, stack)
            try:
                for frame in ahead(recording.frames(lambda index, _: index % task.every == 0)):
                    self._bar.update(shown, completed=frame.index)
                    prediction = predictor.predict(frame)
                    found = prediction.found.above(task.threshold)
                    write(frame, found)
                    self.counts["detections"] += len(found)
                    self.served[prediction.model] += 1
                    track(frame, prediction)
            except CutShort as error:
                log.warning(str(error))
                is_whole = False
        self.tally.write_table(reporter.interrupt())
        self.counts.update(frames=recording.decoded, damaged=recording.damaged, failed=int(not is_whole))
        if recording.damaged:
            log.warning(f"{recording.path}: {recording.damaged} frames were decoded from damaged data")
        return is_whole

    def end_tracks(self) -> None:
        """In the latest video that gave a frame."""
        if events := self._reporter.end():
            self.tally.write_table(events)

    def _open_tracking(self, task: Task, name: Path, stack: ExitStack) -> Callable[[Frame, Prediction], None]:
        reporter = self._reporter
        write_tracks = task.tracks and stack.enter_context(mot_tracks(task.tracks))
        annotate = task.annotated and stack.enter_context(annotated_video(task.annotated))

        def track(frame: Frame, prediction: Prediction) -> None:
            if not frame.index:
                self.tally.begin_video(os.fsencode(name).decode(errors="replace"), task.events)
            if not (write_tracks or annotate or task.events or reporter.areas):
                return
            result = reporter.report(frame, prediction)
            self.tally.add_result(result)
            if write_tracks:
                write_tracks(result, {each.id: each.class_id for each in reporter.tracks if each.has_started})
            if annotate:
                annotate(frame, result, reporter.areas)

        return track
