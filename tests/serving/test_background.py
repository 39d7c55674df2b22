import numpy as np

from sightloop.core.boxes import as_boxes
from sightloop.serving.background import Background

SIZE, EMPTY, BOX = (96, 64), np.full((64, 96, 3), 100, np.uint8), (30, 20, 60, 40)
PARKED = EMPTY.copy()
PARKED[20:40, 30:60] = 160


def test_what_stands_is_kept_out_though_it_is_often_missed():
    background = Background(EMPTY, observations=255)
    for look in range(600):
        background.update(PARKED, SIZE, as_boxes([BOX] if look < 2 or look % 3 == 0 else []))
    assert (background.image == EMPTY).all()


def test_what_is_no_longer_detected_joins_the_background():
    background = Background(EMPTY, observations=255)
    for look in range(100):
        background.update(PARKED, SIZE, as_boxes([BOX] if look < 5 else []))
    assert (background.image == PARKED).all()
