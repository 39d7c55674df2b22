"""How large a class looks at each place in one camera's picture. On flat ground that is a plane."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sightloop.core.boxes import areas, centres

_GRID = 16
_FEWEST_PLACES = 6
_LEAST_SPREAD = 0.15
_MOST_DOUBT = 1.0
"""In an SVM's margins, so that a clear object of an odd size, such as a child, is still found."""


@dataclass(frozen=True, eq=False)
class Perspective:
    """Boxes are in fractions of the picture."""

    plane: np.ndarray
    """(3,): an object's size from 1, x and y."""
    variance: np.ndarray
    """(3, 3): of the logarithm of that size, as a quadratic form. It grows away from where objects were seen."""

    @classmethod
    def fitting(cls, boxes: np.ndarray) -> Self | None:
        """None if they lie in too few places. Each place counts once, however long something stood there."""
        from sklearn.linear_model import QuantileRegressor

        cells = (centres(boxes) * _GRID).astype(int) @ (1, _GRID + 1)
        if len(np.unique(cells)) < _FEWEST_PLACES:
            return None
        typical = np.array([np.median(boxes[cells == cell], axis=0) for cell in np.unique(cells)])
        places = _places(typical)
        plane = QuantileRegressor(alpha=0, fit_intercept=False).fit(places, np.sqrt(areas(typical))).coef_
        spread = max(4 * float(np.median(abs(_misfit(boxes, plane)))), _LEAST_SPREAD)
        leverage = np.linalg.inv(places.T @ places + 1e-3 * np.eye(3))
        return cls(plane, spread**2 * (np.diag([1, 0, 0]) + leverage))

    def doubt(self, boxes: np.ndarray) -> np.ndarray:
        places = _places(boxes)
        surprise = _misfit(boxes, self.plane) ** 2 / np.einsum("ni,ij,nj->n", places, self.variance, places) / 2
        return np.minimum(surprise / 2, _MOST_DOUBT)


def _places(boxes: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(boxes)), centres(boxes)]


def _misfit(boxes: np.ndarray, plane: np.ndarray) -> np.ndarray:
    return np.log(np.sqrt(areas(boxes)) / np.maximum(_places(boxes) @ plane, 1e-3))
