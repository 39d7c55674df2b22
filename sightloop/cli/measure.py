"""`detect` and `eval`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
from rich.progress import Progress

from sightloop.boxes import xywh
from sightloop.cli.terminal import complain, progress, results
from sightloop.config import load_settings
from sightloop.errors import InputError
from sightloop.evaluation.heldout import HeldOut
from sightloop.files import atomic_file
from sightloop.service.offline import OfflineDetector
from sightloop.stream.recording import CutShort, Recording, existing_path
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame


@dataclass(frozen=True)
class Choice:
    """Which detector the options ask for."""

    run: Path | None
    tier: Tier
    classes: str | None
    base: str | None
    camera: str | None

    def open(self, recording: Recording) -> OfflineDetector:
        settings = load_settings(None, classes=self.classes, base=self.base)
        return OfflineDetector(recording, self.run, settings, self.tier, self.camera, complain)


def detect_video(video: str, choice: Choice, every: int, threshold: float, output: Path, as_json: bool) -> None:
    recording = Recording(existing_path(video))
    if output.is_dir() or not output.parent.is_dir() or (output.exists() and output.samefile(recording.path)):
        raise InputError(f"can't write {output}: it must be a file in a folder that exists, and not the video")
    detector = choice.open(recording)
    frames = written = 0
    cut_short = None
    with atomic_file(output) as file, _bar() as bar:
        task = bar.add_task("detecting", total=recording.expected_frames or None)
        file.write(b"[")
        try:
            for frames, frame in enumerate(recording, 1):
                bar.update(task, completed=frames)
                if frame.index % every == 0 and (found := detector.detect(frame).above(threshold)):
                    file.write(b",\n" * bool(written) + _coco_results(frame, found))
                    written += len(found)
        except CutShort as error:
            cut_short = error
        file.write(b"]\n")

    if recording.damaged:
        complain(f"{recording.path}: {recording.damaged} frames were decoded from damaged data")
    if as_json:
        counts = {"frames": frames, "served": detector.served, "detections": written, "damaged": recording.damaged}
        print(json.dumps({**counts, "classes": detector.wanted, "partial": bool(cut_short)}))
    else:
        results.print(f"{written} detections in {output}, from {frames} frames ({_served(detector)})", soft_wrap=True)
    if cut_short:
        raise cut_short


def evaluate_clip(clip: str, labels: str, choice: Choice, as_json: bool) -> None:
    recording, labels_path = Recording(existing_path(clip)), existing_path(labels)
    detector = choice.open(recording)
    heldout = HeldOut(recording.path, labels_path, detector.wanted)
    heldout.check()
    with _bar() as bar:
        task = bar.add_task("scoring", total=len(heldout))

        def detect(frame: Frame) -> Detections:
            bar.advance(task)
            return detector.detect(frame)

        score = heldout.score(detect)
    if as_json:
        print(json.dumps({**asdict(score), "frames": len(heldout), "served": detector.served}))
    else:
        results.print(f"AP50 {score.ap50}, AP {score.ap} on {len(heldout)} frames ({_served(detector)})")


def _coco_results(frame: Frame, found: Detections) -> bytes:
    """The items of a JSON list, without its brackets."""
    boxes, scores = xywh(found.boxes).astype(float).round(2).tolist(), found.scores.astype(float).round(5).tolist()
    items = [
        {"image_id": frame.index, "category_id": class_id + 1, "bbox": box, "score": score}
        for class_id, box, score in zip(found.classes.tolist(), boxes, scores, strict=True)
    ]
    return msgspec.json.encode(items)[1:-1]


def _served(detector: OfflineDetector) -> str:
    return ", ".join(f"{count} by {model}" for model, count in detector.served.items())


def _bar() -> Progress:
    return Progress(console=progress, transient=True, disable=not progress.is_terminal)
