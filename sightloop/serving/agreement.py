"""How well one source of boxes has lately agreed with another."""

from collections import defaultdict, deque

from sightloop.core.deployment import THRESHOLD
from sightloop.core.types import Detections
from sightloop.models.fusion import match

SAME_OBJECT = 0.4
_FEWEST_BOXES, _MOST_BOXES = 12, 200


class Agreement:
    def __init__(self) -> None:
        self._has_partner: dict[int, deque[bool]] = defaultdict(lambda: deque(maxlen=_MOST_BOXES))
        """For each class, of the latest boxes of either side."""

    def add(self, judged: Detections, reference: Detections) -> None:
        """Two calibrated answers for one frame. The reference misses faint things too, so its weak boxes confirm."""
        judged, expected = judged.above(THRESHOLD), reference.above(THRESHOLD)
        for found, partners in (judged, reference), (expected, judged):
            matched, _ = match(found, partners, SAME_OBJECT)
            for position, class_id in enumerate(found.classes.tolist()):
                self._has_partner[class_id].append(position in matched)

    @property
    def f1(self) -> float | None:
        """From 0 to 1, in the class where it is worst. None until enough boxes have been compared."""
        enough = [each for each in self._has_partner.values() if len(each) >= _FEWEST_BOXES]
        return min((sum(each) / len(each) for each in enough), default=None)

    @property
    def is_settled(self) -> bool:
        return any(len(each) == _MOST_BOXES for each in self._has_partner.values())
