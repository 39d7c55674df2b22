"""Storing a watch's events, and seeing to it that every track that has started gets its end."""

import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import astuple

from sightloop.core.events import Event
from sightloop.storage.events import StoredEvent, add_events, trim_events, unended_events
from sightloop.storage.run import Camera, Run

_log = logging.getLogger(__name__)

_TRIM_SHARE = 0.02
"""Of a camera's room, which may be added before the oldest are dropped."""


@dataclass
class OpenTrack:
    name: str
    zones: dict[str, float] = field(default_factory=dict)
    """When it entered each that it is in."""


class EventLog:
    """For all of a watch's cameras. A camera's process may die at any time, so this knows best what is open."""

    def __init__(
        self, run: Run, cameras: Sequence[Camera], most_bytes: int, tell: Callable[[list[StoredEvent]], object]
    ) -> None:
        """`most_bytes` is for each camera. `tell` is called after each addition, with any that couldn't be stored."""
        self._run, self._most_bytes, self._tell = run, most_bytes, tell
        self.open: dict[Camera, dict[int, OpenTrack]] = {camera: {} for camera in cameras}
        self._heard_at: dict[Camera, float] = {}
        self._untrimmed = dict.fromkeys(cameras, most_bytes)
        self._is_failing = False
        for camera in cameras:
            for stored in unended_events(run, camera):
                self._follow(camera, stored.time, stored)
                self._heard_at[camera] = stored.time

    def add(self, camera: Camera, moment: float, events: Sequence[Event], jpegs: Mapping[int, bytes]) -> list[Event]:
        """Returns them as they are stored: in pairs, even if some were lost on their way here."""
        self._heard_at[camera], paired = moment, list[Event]()
        for event in events:
            for each in self._completed(camera, event):
                self._follow(camera, moment, each)
                paired.append(each)
        if paired:
            self._store(camera, moment, paired, jpegs)
        return paired

    def _completed(self, camera: Camera, event: Event) -> list[Event]:
        track = self.open[camera].get(event.track)
        if event.event == "ended":
            return [event] if track else []
        if event.event == "left":
            return [event] if track and event.zone in track.zones else []
        if track or event.event == "started":
            return [event]
        return [Event("started", event.track, event.name), event]

    def _store(self, camera: Camera, moment: float, events: Sequence[Event], jpegs: Mapping[int, bytes]) -> None:
        self._untrimmed[camera] += sum(map(len, jpegs.values())) + 100 * len(events)
        try:
            with self._run.transaction():
                add_events(self._run, camera, moment, events, jpegs)
                if self._untrimmed[camera] > _TRIM_SHARE * self._most_bytes:
                    trim_events(self._run, camera, self._most_bytes)
                    self._untrimmed[camera] = 0
        except sqlite3.OperationalError as error:
            if not self._is_failing:
                _log.warning(f"events are being sent but not stored: {error}")
            self._is_failing = True
            self._tell([StoredEvent(0, camera.name, moment, *astuple(event)) for event in events])
        else:
            self._is_failing = False
            self._tell([])

    def end_all_but(self, camera: Camera, alive: Collection[int]) -> list[Event]:
        """Ends the tracks that the camera's process no longer has, as of when that was last heard from."""
        moment, events = self._heard_at.get(camera, time.time()), []
        for id in sorted(self.open[camera].keys() - alive):
            track = self.open[camera][id]
            for zone, since in track.zones.items():
                events.append(Event("left", id, track.name, zone=zone, seconds=round(max(moment - since, 0), 1)))
            events.append(Event("ended", id, track.name))
        return self.add(camera, round(moment, 3), events, {})

    def _follow(self, camera: Camera, moment: float, event: Event | StoredEvent) -> None:
        tracks = self.open[camera]
        track = tracks.setdefault(event.track, OpenTrack(event.name))
        if event.event == "ended":
            del tracks[event.track]
        elif event.zone and event.event == "entered":
            track.zones[event.zone] = moment
        elif event.zone:
            track.zones.pop(event.zone, None)
