"""Random, augmented crops of buffered frames, each with the matching crop of its background."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sightloop.adapter.training.specialist.uncertain import taught_regions
from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import areas, as_boxes, centres, intersections, rescale, window
from sightloop.core.pictures import decompress, resize, size_of
from sightloop.core.types import Size

SIDE = 128
"""Pixels: about five times a typical object, so that a crop shows its surroundings."""


@dataclass(frozen=True, eq=False)
class Sample:
    image: np.ndarray
    background: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    """NaN marks an area to ignore."""


class CropSampler:
    def __init__(self, batches: Sequence[Batch], size: Size, random: np.random.Generator) -> None:
        """`size` is what frames are scaled to."""
        self._random = random
        self._frames: list[Sample] = []
        self._neighbours: list[range] = []
        for batch in batches:
            background = resize(decompress(batch.background), size)
            span = range(len(self._frames), len(self._frames) + len(batch.examples))
            self._frames += [_unpack(example, background) for example in batch.examples]
            self._neighbours += [span] * len(span)
        self._objects = [
            (position, which)
            for position, frame in enumerate(self._frames)
            for which in np.flatnonzero(~np.isnan(frame.labels))
        ]

    def spawn(self) -> Self:
        """A sampler of the same frames with random numbers of its own, for another thread."""
        other = copy.copy(self)
        (other._random,) = self._random.spawn(1)
        return other

    def sample(self) -> Sample:
        random = self._random
        if random.random() < 0.7:
            position, which = self._objects[random.integers(len(self._objects))]
            centre = centres(self._frames[position].boxes[which]) + random.uniform(-0.4, 0.4, 2) * SIDE
        else:
            position = int(random.integers(len(self._frames)))
            centre = random.random(2) * size_of(self._frames[position].image)
        frame = self._frames[position]
        scale = np.exp(random.uniform(-0.25, 0.25) + random.uniform(-0.07, 0.07, 2)) * (random.choice([-1, 1]), 1)
        # Mostly inside the frame, but across its edge often enough to learn objects that the edge cuts.
        margin = np.minimum(0.45 * SIDE / abs(scale), np.array(size_of(frame.image)) / 2)
        centre = np.clip(centre, margin, size_of(frame.image) - margin)

        image = _warp(frame.image, centre, scale)
        background = self._background(position, image, centre, scale)
        crop = Sample(image, background, _move(frame.boxes, centre, scale), frame.classes, frame.labels)
        for _ in range(random.integers(3)):
            crop = self._paste(crop, centre, scale)
        return self._relight(crop)

    def _background(self, position: int, image: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """A network that is always shown a true background leans on it wholly, so it is sometimes shown a bad one."""
        draw = self._random.random()
        if draw < 0.1:
            return image.copy()  # Everything has stood there from the start.
        if draw < 0.2:  # Objects in the background have since left.
            return _warp(self._frames[self._random.choice(self._neighbours[position])].image, centre, scale)
        shift = self._random.normal(0, 1.5, 2) if draw < 0.3 else 0
        return _warp(self._frames[position].background, centre + shift, scale)

    def _paste(self, crop: Sample, centre: np.ndarray, scale: np.ndarray) -> Sample:
        """Add an object from another moment, at about its own height in the frame so that perspective holds."""
        random = self._random
        choices = [self._objects[choice] for choice in random.integers(len(self._objects), size=4)]
        position, which = min(choices, key=lambda c: abs(centres(self._frames[c[0]].boxes[c[1]])[1] - centre[1]))
        donor = self._frames[position]
        box = donor.boxes[which]
        if (intersections(box[None], donor.boxes)[0] > 0.1 * areas(box)).sum() > 1:
            return crop
        origin = centres(box) + random.uniform(-0.4, 0.4, 2) * SIDE
        placed = _move(box[None], origin, scale)
        labelled = ~np.isnan(crop.labels)
        if (intersections(placed, crop.boxes)[0] > 0.5 * areas(crop.boxes))[labelled].any():
            return crop
        area = window(placed[0])
        patch = _warp(donor.image, origin, scale)[area]
        if min(patch.shape[:2]) < 4:
            return crop
        mask = _differs(patch, _warp(donor.background, origin, scale)[area], donor.background)
        if mask.mean() < 0.25:
            return crop
        crop.image[area] = cv2.blendLinear(patch, crop.image[area], mask, 1 - mask)
        boxes = np.concatenate([crop.boxes, placed])
        classes, labels = np.append(crop.classes, donor.classes[which]), np.append(crop.labels, donor.labels[which])
        return Sample(crop.image, crop.background, boxes, classes, labels)

    def _relight(self, crop: Sample) -> Sample:
        random = self._random
        mix = np.eye(3)[random.permutation(3)] if random.random() < 0.3 else np.eye(3)
        if random.random() < 0.1:
            mix = np.tile((0.299, 0.587, 0.114), (3, 1))
        mix = mix * np.exp(random.uniform(-0.35, 0.35))
        mismatch = np.exp(random.normal(0, 0.1 if random.random() < 0.2 else 0.01))
        image, background = cv2.transform(crop.image, mix), cv2.transform(crop.background, mix * mismatch)
        return Sample(image, background, crop.boxes, crop.classes, crop.labels)


def _differs(patch: np.ndarray, behind: np.ndarray, scene: np.ndarray) -> np.ndarray:
    difference = cv2.cvtColor(cv2.absdiff(patch, behind), cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.clip(cv2.blur(difference, (3, 3)) / (0.06 * scene[::32, ::32].mean() + 1) - 0.7, 0, 1).astype(np.float32)


def _unpack(example: Example, background: np.ndarray) -> Sample:
    size, regions = size_of(background), taught_regions(example.regions)
    return Sample(
        resize(decompress(example.jpeg), size),
        background,
        rescale(as_boxes(region.box for region in regions), example.size, size),
        np.array([region.class_id for region in regions], np.int64),
        np.array([np.nan if region.label is None else region.label for region in regions], np.float32),
    )


def _warp(image: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    # OpenCV counts from the middle of a pixel, and boxes from its corner.
    x, y = SIDE / 2 - centre * scale + (scale - 1) / 2
    return cv2.warpAffine(image, np.array([[scale[0], 0, x], [0, scale[1], y]]), (SIDE, SIDE))


def _move(boxes: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.sort((boxes.reshape(-1, 2, 2) - centre) * scale + SIDE / 2, axis=1).reshape(-1, 4).astype(np.float32)
