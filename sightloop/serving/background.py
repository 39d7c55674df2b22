"""A running picture of the empty scene, and what differs from it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sightloop.core.boxes import as_boxes, iou, rescale, window
from sightloop.core.pictures import decompress, fit_within, resize, size_of
from sightloop.core.types import Size
from sightloop.serving import matching, view
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Camera, Run

BACKGROUND_SIDE = 960
NOVEL = 0.15
"""The share of a box that must differ from the background for its content to have arrived."""

KEPT_OUT = 0.3
"""The score from which a box is kept out of the background."""

SETTLED = 8
"""Observations that a new background needs before a model may lean on it."""
_MOST_UNMATCHED = 0.3
"""The share of a picture that may differ from a background that has been matched to it."""

_PATIENCE = 16
"""Observations for which something that stands is kept out after it was last detected."""

# Moving each pixel towards every observation by a step that shrinks as 1/n converges on its median.
_STEPS = np.array([255, *(max(round(96 / count), 1) for count in range(1, 256))], np.uint8)


@dataclass(frozen=True, eq=False)
class Foreground:
    """What differs from the background in one frame. Boxes are in source pixels."""

    difference: np.ndarray
    """At the background's size."""
    threshold: float
    """The most difference that noise and lighting explain."""
    size: Size

    @classmethod
    def of(cls, image: np.ndarray, size: Size, background: np.ndarray) -> Self:
        image = resize(image, size_of(background))
        red, green, blue = cv2.split(cv2.absdiff(cv2.blur(image, (3, 3)), cv2.blur(background, (3, 3))))
        difference = cv2.max(cv2.max(red, green), blue)
        noise = float(np.median(difference[::8, ::8]))
        return cls(difference, max(4 * noise, _least_difference(background)), size)

    @property
    def mask(self) -> np.ndarray:
        return self.difference > self.threshold

    def novelty(self, boxes: np.ndarray) -> np.ndarray:
        """The share of each box that differs."""
        patches = (self.difference[window(box)] for box in rescale(boxes, self.size, size_of(self.difference)))
        return np.array([(patch > self.threshold).mean() if patch.size else 0 for patch in patches])

    def blobs(self, explained: np.ndarray) -> np.ndarray:
        """Boxes around the connected changes that lie outside the explained boxes."""
        difference, own_size = self.difference.copy(), size_of(self.difference)
        for box in rescale(explained, self.size, own_size):
            difference[window(box)] = 0
        found = []
        # The higher level finds a thing apart from its shadow or its halo.
        for level in self.threshold, 3 * self.threshold:
            mask = cv2.morphologyEx((difference > level).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
            mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
            found += [
                cv2.boundingRect(c) for c in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            ]
        return rescale(as_boxes((x, y, x + w, y + h) for x, y, w, h in found), own_size, self.size)


class Background:
    """`image` is replaced at each update and never written to, so it can be cached by identity."""

    def __init__(self, image: np.ndarray, observations: int = 0) -> None:
        """`observations` says how far to trust `image`: 0 for a frame that may have objects in it."""
        self.observations, self._proportions = observations, image.shape[1] / image.shape[0]
        self._set(resize(image, fit_within(size_of(image), BACKGROUND_SIDE)))
        self._counts: np.ndarray = np.full(self.image.shape[:2], min(observations, 255), np.uint8)
        self._before = self._standing = as_boxes([])
        self._unseen = np.zeros(0, np.int64)

    @classmethod
    def stored(cls, image: np.ndarray) -> Self:
        """Trusted enough to serve with, but quick to follow what has changed since."""
        return cls(image, observations=32)

    def fits(self, image: np.ndarray) -> bool:
        """False if the camera has been disturbed since this background was learned."""
        return self._has_proportions_of(image) and view.is_steady(view.thumbnail(image), self.thumbnail)

    @property
    def is_settled(self) -> bool:
        return self.observations >= SETTLED

    def matched_to(self, image: np.ndarray) -> Self | None:
        """A copy that fits after a knock or a change of light. None if those don't explain the image."""
        if not self._has_proportions_of(image) or not (result := matching.matched(self.image, image)):
            return None
        picture, known = result
        copy = type(self)(picture, SETTLED)
        copy._counts[~known] = 0
        errors = cv2.absdiff(view.thumbnail(image), copy.thumbnail).max(axis=2)
        is_explained = (errors > _least_difference(copy.thumbnail)).mean() < _MOST_UNMATCHED
        return copy if is_explained and copy.fits(image) else None

    def take_out(self, objects: np.ndarray, size: Size, empty: np.ndarray) -> None:
        """Replaces what stood there while it was learned, from a thumbnail of the empty scene. Fixtures stay."""
        if not len(objects) or not (result := matching.matched(empty, self.thumbnail)):
            return
        arrived = objects[Foreground.of(self.thumbnail, size, result[0]).novelty(objects) > NOVEL]
        image, behind = self.image.copy(), resize(result[0], size_of(self.image))
        for box in rescale(arrived, size, size_of(image)):
            image[window(box)], self._counts[window(box)] = behind[window(box)], 0
        self._set(image)

    def update(self, image: np.ndarray, size: Size, objects: np.ndarray, pace: int = 1) -> None:
        """Learn from a frame, except under `objects`: what has arrived stays out however long it then stands.

        It takes the image's size. `pace` is how many observations the frame stands for.
        """
        image = resize(image, fit_within(size_of(image), BACKGROUND_SIDE))
        if image.shape != self.image.shape:
            self._set(resize(self.image, size_of(image)))
            self._counts = resize(self._counts, size_of(image))
        gain = view.gain(view.thumbnail(image), self.thumbnail)
        lit = cv2.convertScaleAbs(self.image, alpha=gain) if abs(gain - 1) > 0.03 else self.image

        steps, counts = cv2.LUT(self._counts, cv2.multiply(_STEPS, pace)), cv2.add(self._counts, 1)
        objects = self._with_standing(objects)
        if len(objects):
            arrived = Foreground.of(image, size, lit).novelty(objects) > NOVEL
            places = rescale(objects, size, size_of(lit))
            # A fixture that is taken for an object must still follow the light, or one day it would look new.
            for position in np.argsort(arrived):
                area = window(places[position] + np.array([-2, -2, 2, 2]))
                steps[area], counts[area] = not arrived[position], self._counts[area]
        steps = cv2.merge([steps] * 3)
        self._set(cv2.min(cv2.max(image, cv2.subtract(lit, steps)), cv2.add(lit, steps)))
        self._counts = counts
        self.observations += 1

    def loosen(self, observations: int) -> None:
        """Trust it no more than this many observations would warrant, after a time in which it saw nothing."""
        self._counts = np.minimum(self._counts, observations)

    def _has_proportions_of(self, image: np.ndarray) -> bool:
        return abs(image.shape[1] / image.shape[0] / self._proportions - 1) < 0.02

    def _with_standing(self, objects: np.ndarray) -> np.ndarray:
        """Adds what stood and was missed this time. A detector's odd misses would let it in over the hours."""
        stands = (iou(objects, np.concatenate([self._before, self._standing])) > 0.7).any(axis=1)
        missed = ~(iou(self._standing, objects) > 0.7).any(axis=1) & (self._unseen < _PATIENCE)
        kept_out = np.concatenate([objects, self._standing[missed]])
        self._standing = np.concatenate([objects[stands], self._standing[missed]])
        self._before, self._unseen = objects, np.r_[np.zeros(stands.sum(), np.int64), self._unseen[missed] + 1]
        return kept_out

    def _set(self, image: np.ndarray) -> None:
        self.image, self.thumbnail = image, view.thumbnail(image)


def _least_difference(background: np.ndarray) -> float:
    """In grey levels. Small changes of light explain less."""
    return max(0.12 * float(background[::8, ::8].mean()), 6)


def stored_background(run: Run, camera: Camera) -> Background | None:
    """None if the camera has none, or it is damaged."""
    jpeg = ReplayBuffer(run, camera).background()
    try:
        return Background.stored(decompress(jpeg)) if jpeg else None
    except ValueError:
        return None
