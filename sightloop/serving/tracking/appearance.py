"""What an object looks like, cheaply enough to ask of every box in every frame."""

import numpy as np

from sightloop.core.types import Frame

_BANDS = 4
_SPOTS = np.stack(np.meshgrid([0.32, 0.44, 0.56, 0.68], np.linspace(0.1, 0.9, 3 * _BANDS)), axis=-1).reshape(-1, 2)
"""Where a box is sampled, in fractions of it. Its sides show the background."""
_MEANS = np.kron(np.eye(_BANDS), np.full(len(_SPOTS) // _BANDS, _BANDS / len(_SPOTS) / 255)).astype(np.float32)


def colours(frame: Frame, boxes: np.ndarray) -> np.ndarray:
    """(n, 12): the mean colour of each of four bands from top to bottom, from 0 to 1."""
    height, width, _ = frame.image.shape
    scale = (width - 1) / frame.size[0], (height - 1) / frame.size[1]
    spots = ((boxes[:, None, :2] + (boxes[:, None, 2:] - boxes[:, None, :2]) * _SPOTS) * scale).astype(np.intp)
    pixels = frame.image.reshape(-1, 3).take(spots @ (1, width), axis=0, mode="clip")
    return (_MEANS @ pixels).reshape(len(boxes), 3 * _BANDS)
