import numpy as np
import pytest

from sightloop.core.boxes import as_boxes, rescale
from sightloop.core.pictures import size_of
from sightloop.core.types import Frame
from sightloop.models.bases.base import Base
from testbed.fakes import covers, found
from testbed.virtual_time import watch

SIZE = (1280, 720)
PARKED = (60, 500, 200, 600)


class Bright:
    """Finds the red and the green patch, and notes how wide the red one looked."""

    def __init__(self):
        self.widths = []

    def detect(self, frame):
        boxes = []
        for channel in 0, 1:
            rows, columns = np.nonzero(frame.image[..., channel] > 150)
            if len(rows):
                boxes.append((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
                self.widths += [np.ptp(columns) / frame.image.shape[1]] * (channel == 0)
        return found(*rescale(as_boxes(boxes), size_of(frame.image), frame.size))


def test_a_look_is_spent_on_the_part_that_moves_and_what_stands_elsewhere_is_kept():
    frames, detector = [], Bright()
    for index in range(24):
        image = np.full((*SIZE[::-1], 3), 60, np.uint8)
        image[500:600, 60:200, 1] = image[100:160, 900 + 4 * index : 940 + 4 * index, 0] = 255
        frames.append(Frame(image, SIZE, index, index / 8))
    (answers,) = watch([frames], Base(detector, detector), 0.3)
    assert detector.widths[-1] == pytest.approx(2 * detector.widths[0], rel=0.1)
    assert len(answers[-1].found) == 2
    assert covers(answers[-1].found, PARKED)
    assert covers(answers[-1].found, (992, 100, 1032, 160))
