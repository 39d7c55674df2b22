"""Counts and track events over MQTT, announced so that Home Assistant makes sensors of them."""

import hashlib
import json
import re
import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from sightloop.config import MqttSettings
from sightloop.core.types import LONGEST_GAP
from sightloop.outputs.broker import Broker
from sightloop.serving.results import Result
from sightloop.serving.tracks import CONFIRMED

_DOWN_SECONDS = 10.0


def slug(name: str) -> str:
    """Fit for a level of a topic, whatever the name holds, and different for different names."""
    plain = re.sub(r"[^a-z0-9-]+", "_", name.lower()).strip("_")
    return plain if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")


class Mqtt:
    def __init__(self, settings: MqttSettings, run_id: str, cameras: Sequence[str], classes: Sequence[str]) -> None:
        self._settings, self._classes = settings, classes
        self._heard_at = dict.fromkeys(cameras, -_DOWN_SECONDS)
        self._present: dict[str, dict[int | None, tuple[str, int, float]]] = {camera: {} for camera in cameras}
        """For each open track: its class, how often it has been seen, and when last."""
        self._broker = Broker(settings, run_id, self._announce)
        self._broker.start()

    def __call__(self, result: Result | None) -> None:
        if result:
            self._heard_at[result.camera], present = time.monotonic(), self._present[result.camera]
            for event in result.events:
                if event.event == "ended":
                    present.pop(event.track, None)
                about = {"camera": result.camera, "time": result.time, **msgspec.to_builtins(event)}
                self._broker.send(self._topic(result.camera, "events"), json.dumps(about))
            # By what is seen, since a process that dies takes the start or the end of a track with it.
            for each in result.detections:
                present[each.track] = each.name, present.get(each.track, ("", 0, 0))[1] + 1, result.time
            for track in [track for track, (_, _, seen) in present.items() if result.time - seen > LONGEST_GAP]:
                del present[track]
        is_untidy = self._broker.is_untidy
        for camera, heard_at in self._heard_at.items():
            up = time.monotonic() - heard_at < _DOWN_SECONDS
            if not up:
                self._present[camera].clear()
            if not result or result.camera == camera or not up or is_untidy:
                counts = Counter(name for name, times, _ in self._present[camera].values() if times >= CONFIRMED)
                self._broker.retain(self._topic(camera, "status"), "online" if up else "offline")
                for name in self._classes:
                    self._broker.retain(self._topic(camera, "count", slug(name)), str(counts[name]))
        if is_untidy:
            self._broker.tidy()

    def _topic(self, camera: str, *levels: str) -> str:
        return "/".join([self._settings.prefix, slug(camera), *levels])

    def _announce(self) -> None:
        prefix = self._settings.prefix
        for camera in self._heard_at:
            node = f"{prefix.replace('/', '_')}_{slug(camera)}"
            common = {
                "device": {"identifiers": [node], "name": camera, "manufacturer": "sightloop"},
                "availability": [{"topic": self._broker.status_topic}, {"topic": self._topic(camera, "status")}],
                "availability_mode": "all",
            }
            occupied = {"device_class": "occupancy", "value_template": "{{ 'ON' if value | int > 0 else 'OFF' }}"}
            for name in self._classes:
                for kind, title, more in (
                    ("sensor", "count", {"state_class": "measurement"}),
                    ("binary_sensor", "occupancy", occupied),
                ):
                    own = {"name": f"{name} {title}", "unique_id": f"{node}_{slug(name)}_{title}", **more}
                    config = {**common, **own, "state_topic": self._topic(camera, "count", slug(name))}
                    self._broker.retain(f"homeassistant/{kind}/{node}/{slug(name)}/config", json.dumps(config))
