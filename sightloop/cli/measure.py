"""`eval`, and the choice of detector that `detect` shares with it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.progress import Progress

from sightloop.cli.terminal import progress, results
from sightloop.config import load_settings
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.evaluation.heldout import HeldOut
from sightloop.serving.background import Background
from sightloop.serving.offline import OfflinePredictors
from sightloop.serving.predictor import Predictor
from sightloop.stream.recording import Recording, existing_path


@dataclass(frozen=True)
class PredictorOptions:
    """Which detector the options ask for."""

    run: Path | None
    tier: Tier
    classes: str | None
    base: str | None
    camera: str | None
    device: str | None

    def open(self) -> OfflinePredictors:
        settings = load_settings(None, classes=self.classes, base=self.base, device=self.device)
        return OfflinePredictors(self.run, settings, self.tier, self.camera)


def evaluate_clip(clip: str, labels: str, options: PredictorOptions, as_json: bool) -> None:
    recording, labels_path, predictors = Recording(existing_path(clip)), existing_path(labels), options.open()
    heldout, served = HeldOut(recording.path, labels_path, predictors.classes), Counter[str]()
    predictor = _predictor_for(heldout, predictors)
    if not heldout.seems_long_enough:
        heldout.check()
    with progress_bar() as bar:
        task = bar.add_task("scoring", total=len(heldout))

        def detect(frame: Frame) -> Detections:
            prediction = predictor.predict(frame)
            if heldout.is_labelled(frame):
                bar.advance(task)
                served[prediction.model] += 1
            return prediction.found

        score = heldout.score(detect)
    if as_json:
        print(json.dumps({**asdict(score), "frames": len(heldout), "served": served}))
    else:
        figures = f"AP50 {score.ap50} (likely {score.ap50_low} to {score.ap50_high}), AP {score.ap}"
        results.print(f"{figures} on {len(heldout)} frames ({describe_served(served)})", soft_wrap=True)


def _predictor_for(heldout: HeldOut, predictors: OfflinePredictors) -> Predictor:
    """It starts from the background that the run's own scores start from."""
    usual = predictors.predictor_for(heldout.recording)
    if heldout.background is None:
        return usual
    background = Background.stored(heldout.background)
    predictor = Predictor(predictors.base, usual.tier, usual.versions, background, usual.corrections)
    predictor.reported_classes = usual.reported_classes
    return predictor


def describe_served(served: Counter[str]) -> str:
    return ", ".join(f"{count} by {model}" for model, count in served.items())


def progress_bar() -> Progress:
    return Progress(console=progress, transient=True, disable=not progress.is_terminal)
