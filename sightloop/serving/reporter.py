"""From one camera's predictions to its results, with their tracks and events."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from sightloop.core.areas import Area
from sightloop.core.deployment import THRESHOLD
from sightloop.core.events import Event
from sightloop.core.types import Frame
from sightloop.serving.inference import Prediction
from sightloop.serving.results import Detection, Result, rounded
from sightloop.serving.tracking.areas import AreaWatcher, Whereabouts
from sightloop.serving.tracking.track import Track
from sightloop.serving.tracking.tracker import Tracker

_MOST_HELD = 20
"""Events of a track that hasn't started. One that is always a part of another never does."""


class Reporter:
    def __init__(self, camera: str, classes: Sequence[str], first_track: int = 1, threshold: float = THRESHOLD) -> None:
        self._camera, self._classes, self._tracker = camera, classes, Tracker(threshold, first_track)
        self.areas: Sequence[Area] = ()
        """Assign them from any thread."""
        self._watcher = AreaWatcher((), (0, 0))
        self._whereabouts = defaultdict[Track, Whereabouts](Whereabouts)
        self._held = defaultdict[Track, list[Event]](list)

    @property
    def tracks(self) -> list[Track]:
        """All that haven't ended, started or not."""
        return self._tracker.tracks

    def report(self, frame: Frame, prediction: Prediction, delay: float = 0.0) -> Result:
        step = self._tracker.update(frame, prediction)
        events = self._ended(step.gone)
        for track in step.started:
            name = self.class_of(track)
            events += [Event("started", track.id, name), *(replace(e, name=name) for e in self._held.pop(track, ()))]
        if self.areas or self._whereabouts:
            events += self._watch_areas(frame, step.seen)
        detections = [
            Detection(*row, track.id, track.is_stationary, self._zones_of(track))
            for row, track in zip(rounded(step.reported, self._classes), step.tracks, strict=True)
        ]
        about = self._camera, frame.index, round(frame.time, 3), prediction.model, prediction.version, frame.size
        return Result(*about, detections, events, round(delay, 4))

    def interrupt(self) -> list[Event]:
        """Call when frames have stopped coming. What stands keeps its track."""
        return self._ended(self._tracker.interrupt())

    def end(self) -> list[Event]:
        return self._ended(self._tracker.end())

    def class_of(self, track: Track) -> str:
        return self._classes[track.class_id]

    def _watch_areas(self, frame: Frame, seen: list[Track]) -> list[Event]:
        if (self._watcher.areas, self._watcher.size) != (self.areas, frame.size):
            self._watcher = AreaWatcher(self.areas, frame.size)
        events: list[Event] = []
        for track in seen:
            own = self._watcher.update(track, self.class_of(track), self._whereabouts[track], self._tracker.now)
            (events if track.has_started else self._held[track]).extend(own)
            if len(self._held.get(track, ())) > _MOST_HELD:
                del self._held[track], self._whereabouts[track]
        return events

    def _zones_of(self, track: Track) -> tuple[str, ...]:
        return tuple(self._whereabouts[track].stays) if track in self._whereabouts else ()

    def _ended(self, tracks: list[Track]) -> list[Event]:
        events = []
        for track in tracks:
            whereabouts, name = self._whereabouts.pop(track, Whereabouts()), self.class_of(track)
            self._held.pop(track, None)
            if track.has_started:
                events += [*self._watcher.finish(track, name, whereabouts), Event("ended", track.id, name)]
        return events
