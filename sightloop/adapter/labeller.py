"""Turning keyframes into soft-labelled examples, after a short delay in which tracks and background settle."""

from collections import deque
from dataclasses import dataclass, replace

from sightloop.adapter.background import Background, Foreground
from sightloop.adapter.buffer import Batch, Example
from sightloop.adapter.keyframes import Keyframe
from sightloop.adapter.regions import Rules
from sightloop.adapter.tracker import LONGEST_GAP, Tracker
from sightloop.adapter.tracklets import Sighting, Tracklet
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.pictures import compress, decompress, resize, size_of, within
from sightloop.types import Detections, Frame

_WINDOW = 24
"""Keyframes held before the older ones are labelled."""
_LOOKAHEAD = 8
_WEAKEST = 0.15
_LONGEST_SIDE = 1280
_MEMORY = 48
"""Sightings kept of one track."""


@dataclass
class _Held:
    time: float
    index: int
    example: Example
    found: Detections | None
    """Both looks fused; None between keyframes."""
    tracked: bool = False


class Labeller:
    def __init__(self, second_look: Detector, classes: int, softness: float, background: Background | None) -> None:
        self._second_look = second_look
        self._rules = Rules(classes, softness)
        self._background = background
        self._tracker = Tracker()
        self._tracklets: dict[int, Tracklet] = {}
        self._held: deque[_Held] = deque()
        self._take = -1

    def add(self, keyframe: Keyframe) -> list[Batch]:
        """The batches that this keyframe completes, usually none."""
        frame, batches = keyframe.frame, []
        disturbed = self._background is None or not self._background.fits(frame.image)
        if self._held and not disturbed and self._continues(frame):
            if keyframe.between:
                self._hold(keyframe.between)
        else:
            batches += self.flush()
            if self._background:
                self._background.loosen(16)
        if disturbed or self._background is None:
            self._background = Background(frame.image)

        found = fuse(keyframe.found, self._second_look.detect(frame))
        self._background.update(frame.image, frame.size, found.above(0.3).boxes)
        self._hold(frame, keyframe.found, found)
        self._take = frame.take
        if self._keyframes() >= _WINDOW:
            batches += self._release(_LOOKAHEAD)
        return batches

    def flush(self) -> list[Batch]:
        """Label all that is held and end every track."""
        batches = self._release(0) if self._held else []
        self._tracker.reset()
        self._tracklets = {}
        return batches

    def _continues(self, frame: Frame) -> bool:
        last = self._held[-1]
        return frame.take == self._take and frame.size == last.example.size and frame.time - last.time <= LONGEST_GAP

    def _keyframes(self) -> int:
        return sum(held.found is not None for held in self._held)

    def _hold(self, frame: Frame, base: Detections | None = None, found: Detections | None = None) -> None:
        jpeg = compress(resize(frame.image, within(size_of(frame.image), _LONGEST_SIDE)))
        self._held.append(_Held(frame.time, frame.index, Example(jpeg, frame.size, (), base, found), found))

    def _release(self, keep: int) -> list[Batch]:
        assert self._background
        background = self._background.image
        foregrounds = [Foreground.of(decompress(h.example.jpeg), h.example.size, background) for h in self._held]
        for held, foreground in zip(self._held, foregrounds, strict=True):
            if held.found is not None and not held.tracked:
                self._track(held.found.above(_WEAKEST), held.time, foreground)
                held.tracked = True

        judged = self._rules.judge(list(self._tracklets.values()))
        examples: list[Example] = []
        while self._keyframes() > keep:
            held = self._held.popleft()
            regions = self._rules.regions(judged, held.time, held.found is not None, foregrounds[len(examples)])
            examples.append(replace(held.example, regions=regions))
        self._tracklets = {
            id: tracklet for id, tracklet in self._tracklets.items() if tracklet.sightings[-1].time >= held.time - 1
        }
        # Too few frames can't tell the scene from what is in it, as when the camera pans.
        if self._background.observations < _LOOKAHEAD:
            examples = []
        return [Batch(compress(background), tuple(examples), held.index + 1)]

    def _track(self, found: Detections, time: float, foreground: Foreground) -> None:
        novelty = foreground.novelty(found.boxes)
        self._rules.observe(found, novelty)
        for position, id in enumerate(self._tracker.update(found, time)):
            sighting = Sighting(time, found.boxes[position], float(found.scores[position]), float(novelty[position]))
            earlier = self._tracklets[id].sightings[-_MEMORY:] if id in self._tracklets else ()
            self._tracklets[id] = Tracklet(int(found.classes[position]), (*earlier, sighting))
