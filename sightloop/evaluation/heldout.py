"""Scoring any way of detecting on a labelled clip."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightloop.errors import InputError
from sightloop.evaluation.labels import read_labels
from sightloop.precision import Precision, average_precision
from sightloop.stream.recording import Recording
from sightloop.types import Detections, Frame


@dataclass(frozen=True)
class Score:
    """In percent, averaged over the classes that have labels."""

    ap50: float
    ap: float


class HeldOut:
    def __init__(self, clip: Path, labels: Path, classes: Sequence[str], fps: float | None = None) -> None:
        self.recording = Recording(clip, fps=fps)
        self._path, self._labels, self._classes = labels, read_labels(labels, classes), len(classes)
        self.key = hashlib.sha256(self.recording.fingerprint().encode() + labels.read_bytes()).hexdigest()
        """Scores can be compared only if this is the same."""

    def __len__(self) -> int:
        return len(self._labels.regions)

    def frames(self) -> Iterator[Frame]:
        """The labelled frames. Raises if the labels don't fit the clip."""
        last = max(self._labels.regions)
        for frame in self.recording:
            if frame.index not in self._labels.regions:
                continue
            if (size := self._labels.sizes.get(frame.index, frame.size)) != frame.size:
                raise InputError(
                    f"{self._path} is for frames of {size[0]}×{size[1]}, "
                    f"but {self.recording.path} is {frame.size[0]}×{frame.size[1]}"
                )
            yield frame
            if frame.index == last:
                return
        raise InputError(
            f"{self._path} labels frame {last}, but {self.recording.path} ends at frame {frame.index}, counting from 0"
        )

    def check(self) -> None:
        """Find a misfit now, not after minutes of detecting."""
        for _ in self.frames():
            pass

    def precision(self, detect: Callable[[Frame], Detections]) -> Precision:
        truth = [self._labels.regions[index] for index in sorted(self._labels.regions)]
        return average_precision(truth, [detect(frame) for frame in self.frames()], self._classes)

    def score(self, detect: Callable[[Frame], Detections]) -> Score:
        precision = self.precision(detect)
        return Score(round(float(np.nanmean(precision.ap50)), 1), round(float(np.nanmean(precision.ap)), 1))
