"""Matching a background to a frame after a knock or a change of light, so that it needn't be learned again."""

import cv2
import numpy as np

from sightloop.core.pictures import fit_within, resize, size_of
from sightloop.serving import view

_ALIGNING_SIDE = 320
_MOST_SHIFT = 0.06
"""As a share of the picture. A camera that has moved further shows another view."""
_UNTIL_ALIGNED = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3
_SCENERY_SHARE = 0.7
"""Of the pixels. The rest may be objects, and are left out of the fit of the light."""
_SATURATED = 250


def matched(background: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The background moved and relit to fit the image, and a mask of where it is known. None if it can't be aligned.

    What has come into view at the edges is taken from the image.
    """
    size = size_of(background)
    image = resize(image, size)
    motion = _motion(background, image)
    if motion is None:
        return None
    moved = cv2.warpAffine(background, motion, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    known = cv2.warpAffine(np.ones(size[::-1], np.uint8), motion, size, flags=cv2.INTER_NEAREST).view(bool)
    relit = cv2.transform(moved, colour_change(view.thumbnail(moved), view.thumbnail(image)))
    return np.where(known[..., None], relit, image), known


def colour_change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The (3, 4) matrix, as `cv2.transform` takes it, that best turns one thumbnail's colours into the other's."""
    source = np.c_[before.reshape(-1, 3), np.ones(before.size // 3)]
    target = after.reshape(-1, 3).astype(np.float64)
    usable = (source.max(axis=1) < _SATURATED) & (target.max(axis=1) < _SATURATED)
    # A grey scene leaves the mixing of channels open, so the fit is drawn a little towards a plain gain.
    plain, pull = view.gain(after, before) * np.eye(4, 3), 100 * np.eye(4)
    fitted = usable
    for _ in range(3):
        inputs, outputs = source[fitted], target[fitted]
        matrix = np.linalg.solve(inputs.T @ inputs + pull, inputs.T @ outputs + pull @ plain)
        errors = np.abs(np.clip(source @ matrix, 0, 255) - target).max(axis=1)
        fitted = usable & (errors <= np.quantile(errors, _SCENERY_SHARE))
    return matrix.T


def _motion(background: np.ndarray, image: np.ndarray) -> np.ndarray | None:
    """The (2, 3) shift and turn that takes the background's pixels to the image's."""
    shift = view.shift(view.thumbnail(background), view.thumbnail(image))
    if np.abs(shift).max() > _MOST_SHIFT:
        return None
    size = fit_within(size_of(background), _ALIGNING_SIDE)
    before, after = (view.detail(resize(each, size)) for each in (background, image))
    start = np.c_[np.eye(2), shift * size].astype(np.float32)
    try:
        _, motion = cv2.findTransformECC(before, after, start, cv2.MOTION_EUCLIDEAN, _UNTIL_ALIGNED)
    except cv2.error:  # It found nothing alike.
        return None
    motion[:, 2] *= np.divide(size_of(background), size)
    return motion
