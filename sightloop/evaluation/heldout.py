"""Scoring any way of detecting on a labelled clip."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightloop.core.boxes import as_boxes
from sightloop.core.coco import read_label_bytes
from sightloop.core.codec import to_bytes
from sightloop.core.errors import InputError
from sightloop.core.precision import Curve, Precision, average_precision
from sightloop.core.types import Detections, Frame, Region, Size
from sightloop.evaluation.labels import read_labels
from sightloop.storage.clips import background_beside
from sightloop.stream.ahead import ahead
from sightloop.stream.recording import Recording, fingerprint_of

_RESAMPLES = 200
_LEAST_RESAMPLED = 5
"""Frames with objects. Resampling fewer would make a score look far surer than it is."""
_MOST_OUTSIDE = 0.05
"""The share of objects that may lie wholly outside the picture. A tracking set follows a few out of view."""


@dataclass(frozen=True)
class Score:
    """In percent, averaged over the classes that have labels."""

    ap50: float
    ap: float
    ap50_low: float
    ap50_high: float
    """AP50 fell between these in nine of ten resamples of the frames. With too few to tell, 0 and 100."""


def labels_key(clip: Path, labels: bytes) -> str:
    """Scores can be compared only if this is the same."""
    return hashlib.sha256(fingerprint_of(clip).encode() + labels).hexdigest()


class HeldOut:
    def __init__(self, clip: Path, labels: Path, classes: Sequence[str], fps: float | None = None) -> None:
        self.recording = Recording(clip, fps=fps)
        self._path, self._classes = labels, len(classes)
        # Read first, so that labels which change meanwhile are scored again.
        content = read_label_bytes(labels) if labels.is_file() else b""
        self._frame_sizes = functools.cache(Recording(clip, fps=fps).frame_sizes)
        self._labels = read_labels(labels, classes, self._frame_sizes)
        content = content or to_bytes(self._labels.regions)
        self.key = labels_key(clip, content)
        self.background = background_beside(clip)
        """The empty scene, if the clip is one of a run's own. Any other starts from the run's background."""

    def __len__(self) -> int:
        return len(self._labels.regions)

    @property
    def seems_long_enough(self) -> bool:
        """For its labels, by the clip's own header. That takes no decoding."""
        return max(self._labels.regions) < self.recording.expected_frames

    def frames(self) -> Iterator[Frame]:
        """The labelled frames. Raises if the labels don't fit the clip."""
        first, last = min(self._labels.regions), max(self._labels.regions)
        for frame in self.recording.frames(lambda index, _: index in self._labels.regions):
            if (size := self._labels.sizes.get(frame.index, frame.size)) != frame.size:
                raise InputError(
                    f"{self._path} is for frames of {size[0]}×{size[1]}, "
                    f"but {self.recording.path} is {frame.size[0]}×{frame.size[1]}"
                )
            if frame.index == first:
                self._check_inside(frame.size)
            yield frame
            if frame.index == last:
                return
        raise InputError(
            f"{self._path} labels frame {last}, but {self.recording.path} ends at frame {self.recording.decoded - 1}, "
            "counting from 0"
        )

    def is_labelled(self, frame: Frame) -> bool:
        return frame.index in self._labels.regions

    def frames_to_detect(self) -> Iterator[Frame]:
        """The labelled ones. Of a run's own clip all, so that no answer depends on which have been confirmed."""
        return self.frames() if self.background is None else iter(self.recording)

    def check(self) -> None:
        """Find a misfit now, not after minutes of detecting."""
        for _ in self.frames():
            pass

    def precision(self, detect: Callable[[Frame], Detections]) -> Precision:
        return average_precision(self._truth(), [detect(frame) for frame in self.frames()], self._classes)

    def score(self, detect: Callable[[Frame], Detections]) -> Score:
        return self.score_answers({frame.index: detect(frame) for frame in ahead(self.frames_to_detect())})

    def score_answers(self, answers: Mapping[int, Detections]) -> Score:
        if missing := self._labels.regions.keys() - answers.keys():
            raise InputError(f"{self._path} labels frame {min(missing)}, which {self.recording.path} lacks")
        truth = self._truth()
        precision = average_precision(truth, [answers[index] for index in sorted(self._labels.regions)], self._classes)
        figures = np.nanmean(precision.ap50), np.nanmean(precision.ap), *_interval(truth, precision.curves)
        return Score(*(round(float(figure), 1) for figure in figures))

    def _check_inside(self, size: Size) -> None:
        """Labels that were made on a larger stream may give no size to tell that by."""
        boxes = as_boxes(region.box for regions in self._truth() for region in regions if region.label)
        is_outside = (boxes[:, :2] >= size).any(axis=1)
        if is_outside.mean() > _MOST_OUTSIDE and set(self._frame_sizes()) == {size}:
            right, bottom = boxes[:, 2:].max(axis=0)
            raise InputError(
                f"{is_outside.mean():.0%} of the boxes in {self._path} lie outside the picture: they reach to "
                f"{right:.0f}×{bottom:.0f}, but {self.recording.path} is {size[0]}×{size[1]}. "
                "Were they made on a larger stream?"
            )

    def _truth(self) -> list[list[Region]]:
        return [self._labels.regions[index] for index in sorted(self._labels.regions)]


def _interval(truth: Sequence[Sequence[Region]], curves: Sequence[Curve]) -> np.ndarray:
    objects = np.zeros((len(truth), len(curves)), np.int64)
    for frame, regions in enumerate(truth):
        objects[frame] = np.bincount([region.class_id for region in regions if region.label], minlength=len(curves))
    if objects.any(axis=1).sum() < _LEAST_RESAMPLED:
        return np.array([0, 100])
    rights = [np.diff(curve.recall, prepend=0) > 0 for curve in curves]
    resampled = []
    for times in np.random.default_rng(0).multinomial(len(truth), [1 / len(truth)] * len(truth), _RESAMPLES):
        by_class = []
        for curve, right, total in zip(curves, rights, times @ objects, strict=True):
            if total:
                found, counted = (times[curve.frames] * right).cumsum(), times[curve.frames].cumsum()
                by_class.append(Curve(curve.scores, found / np.maximum(counted, 1), found / total).envelope().mean())
        if by_class:
            resampled.append(100 * np.mean(by_class))
    return np.percentile(resampled, [5, 95])
