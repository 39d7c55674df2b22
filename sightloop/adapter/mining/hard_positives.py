"""The labelling of RoyChowdhury et al.: confident detections, and the tracker's boxes where the detector missed."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from sightloop.adapter.mining.label_rules import without_doubles
from sightloop.adapter.mining.tracklets import Kind, Tracklet
from sightloop.adapter.training.soft_labels import match_scores
from sightloop.adapter.training.stills import SourceScores
from sightloop.core.types import Detections, Region
from sightloop.serving.background import Foreground

_SHORTEST_SECONDS = 0.29
"""From the first to the last of the paper's 10 frames, at its 30 a second, less a little for rounding."""
_FEWEST_DETECTIONS = 2
_CONFIDENT = 0.5
"""The automatic threshold compares the scores above this, since the count of weak ones says little."""


class HardPositives:
    """It takes the place of `LabelRules`, and knows nothing of the background."""

    def __init__(self, classes: int, threshold: float | SourceScores) -> None:
        """Given source scores, θ is the camera's score that ranks as their precise one does: section 4.6."""
        self._threshold = threshold
        self._scores: list[deque[float]] = [deque(maxlen=4096) for _ in range(classes)]

    def observe(self, found: Detections, novelty: np.ndarray) -> None:
        confident = found.above(_CONFIDENT)
        for class_id, scores in enumerate(self._scores):
            scores.extend(confident.scores[confident.classes == class_id].tolist())

    def thresholds(self) -> tuple[float, ...]:
        source = self._threshold
        if not isinstance(source, SourceScores):
            return (source,) * len(self._scores)
        return tuple(
            float(match_scores(np.array(precise), scores[scores >= _CONFIDENT], np.array(own)))
            for precise, scores, own in zip(source.precise, source.scores, self._scores, strict=True)
        )

    def judge(self, tracklets: Sequence[Tracklet]) -> list[tuple[Tracklet, Kind]]:
        """Weak boxes stand in for the paper's tracker, which follows an object on where the detector doesn't fire."""
        judged, thresholds = [], self.thresholds()
        for tracklet in tracklets:
            sightings = tracklet.sightings
            detections = sum(each.score >= thresholds[tracklet.class_id] for each in sightings)
            seconds = sightings[-1].time - sightings[0].time
            if detections >= _FEWEST_DETECTIONS and seconds >= _SHORTEST_SECONDS:
                judged.append((tracklet, Kind.OBJECT))
        return judged

    def regions(
        self, judged: Sequence[tuple[Tracklet, Kind]], time: float, looked: bool, foreground: Foreground
    ) -> tuple[Region, ...]:
        thresholds, regions = self.thresholds(), []
        for tracklet, _ in judged:
            if place := tracklet.locate(time, looked, thresholds[tracklet.class_id]):
                box, origin, score = place
                regions.append(Region(tuple(box.tolist()), tracklet.class_id, 1.0, origin, score, tracklet.id))
        return tuple(without_doubles(regions))
