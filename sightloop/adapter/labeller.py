"""Turning keyframes into labelled examples, after a short delay in which tracks and background settle."""

from collections import deque
from dataclasses import dataclass, replace

from sightloop.adapter.background import KEPT_OUT, Background, Foreground
from sightloop.adapter.buffer import Batch, Example
from sightloop.adapter.hard_positives import HardPositives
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
_FEWEST_OBSERVATIONS = 8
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
    """What the tracker follows. None between keyframes."""
    tracked: bool = False


class Labeller:
    def __init__(self, second_look: Detector, rules: Rules | HardPositives, background: Background | None) -> None:
        self._second_look = second_look
        self._rules = rules
        self.background = background
        self._tracker = Tracker()
        self._tracklets: dict[int, Tracklet] = {}
        self._held: deque[_Held] = deque()
        self._take = -1

    def add(self, keyframe: Keyframe) -> list[Batch]:
        """The batches that this keyframe completes, usually none."""
        frame, batches = keyframe.frame, []
        disturbed = self.background is None or not self.background.fits(frame.image)
        if self._held and not disturbed and self._continues(frame):
            if keyframe.between:
                self._hold(keyframe.between)
        else:
            batches += self.flush()
            if self.background:
                self.background.loosen(16)
        if disturbed or self.background is None:
            self.background = Background(frame.image)

        found = fuse(keyframe.found, self._second_look.detect(frame))
        self.background.update(frame.image, frame.size, found.above(KEPT_OUT).boxes)
        self._hold(frame, keyframe.found, found)
        self._take = frame.take
        if self._keyframes() >= _WINDOW:
            batches += self._release(self._rules.lookahead)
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
        followed = None if base is None or found is None else self._rules.followed(base, found).above(_WEAKEST)
        self._held.append(_Held(frame.time, frame.index, Example(jpeg, frame.size, (), base, found), followed))

    def _release(self, keep: int) -> list[Batch]:
        assert self.background
        background = self.background.image
        foregrounds = [Foreground.of(decompress(h.example.jpeg), h.example.size, background) for h in self._held]
        for held, foreground in zip(self._held, foregrounds, strict=True):
            if held.found is not None and not held.tracked:
                self._track(held.found, held, foreground)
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
        if self.background.observations < _FEWEST_OBSERVATIONS:
            examples = []
        return [Batch(compress(background), tuple(examples), self._rules.thresholds(), held.index + 1)]

    def _track(self, found: Detections, held: _Held, foreground: Foreground) -> None:
        novelty = foreground.novelty(found.boxes)
        self._rules.observe(found, novelty)
        for position, id in enumerate(self._tracker.update(found, held.time)):
            box, score = found.boxes[position], float(found.scores[position])
            sighting = Sighting(held.time, box, score, float(novelty[position]), held.index)
            earlier = self._tracklets[id].sightings[-_MEMORY:] if id in self._tracklets else ()
            self._tracklets[id] = Tracklet(int(found.classes[position]), (*earlier, sighting), int(id) + 1)
