"""Counts and track events over MQTT, announced so that Home Assistant makes sensors of them."""

import hashlib
import json
import logging
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from sightloop.config import MqttSettings
from sightloop.core.types import LONGEST_GAP
from sightloop.serving.results import Result
from sightloop.serving.tracks import CONFIRMED

_log = logging.getLogger(__name__)

_DOWN_SECONDS = 10.0


def slug(name: str) -> str:
    """Fit for a level of a topic, whatever the name holds, and different for different names."""
    plain = re.sub(r"[^a-z0-9-]+", "_", name.lower()).strip("_")
    return plain if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")


class Mqtt:
    """The client's own thread connects and sends, so a slow or dead broker holds nothing up."""

    def __init__(self, settings: MqttSettings, cameras: Sequence[str], classes: Sequence[str]) -> None:
        self._settings, self._classes = settings, classes
        self._heard_at = dict.fromkeys(cameras, -_DOWN_SECONDS)
        self._present: dict[str, dict[int | None, tuple[str, int, float]]] = {camera: {} for camera in cameras}
        """For each open track: its class, how often it has been seen, and when last."""
        self._said: dict[str, str] = {}
        self._trouble = ""
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if settings.user:
            client.username_pw_set(settings.user, settings.password)
        if settings.tls:
            client.tls_set()
        client.will_set(f"{settings.prefix}/status", "offline", retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect = self._announce
        client.on_connect_fail = lambda *_: self._note("it can't be reached")
        client.connect_async(settings.host, settings.port, keepalive=15)
        client.loop_start()

    def __call__(self, result: Result | None) -> None:
        if result:
            self._heard_at[result.camera], present = time.monotonic(), self._present[result.camera]
            for event in result.events:
                if event.event == "ended":
                    present.pop(event.track, None)
                about = {"camera": result.camera, "time": result.time, **msgspec.to_builtins(event)}
                self._client.publish(self._topic(result.camera, "events"), json.dumps(about))
            # By what is seen, since a process that dies takes the start or the end of a track with it.
            for each in result.detections:
                present[each.track] = each.name, present.get(each.track, ("", 0, 0))[1] + 1, result.time
            for track in [track for track, (_, _, seen) in present.items() if result.time - seen > LONGEST_GAP]:
                del present[track]
        for camera, heard_at in self._heard_at.items():
            up = time.monotonic() - heard_at < _DOWN_SECONDS
            if not up:
                self._present[camera].clear()
            if not result or result.camera == camera or not up:
                counts = Counter(name for name, times, _ in self._present[camera].values() if times >= CONFIRMED)
                self._retain(self._topic(camera, "status"), "online" if up else "offline")
                for name in self._classes:
                    self._retain(self._topic(camera, "count", slug(name)), str(counts[name]))

    def _retain(self, topic: str, value: str) -> None:
        said = self._said
        if said.get(topic) != value and self._client.is_connected():
            said[topic] = value
            self._client.publish(topic, value, retain=True)

    def _topic(self, camera: str, *levels: str) -> str:
        return "/".join([self._settings.prefix, slug(camera), *levels])

    def _announce(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            return self._note(f"it refused: {reason}")
        self._said, self._trouble, prefix = {}, "", self._settings.prefix
        client.publish(f"{prefix}/status", "online", retain=True)
        for camera in self._heard_at:
            node = f"{prefix.replace('/', '_')}_{slug(camera)}"
            common = {
                "device": {"identifiers": [node], "name": camera, "manufacturer": "sightloop"},
                "availability": [{"topic": f"{prefix}/status"}, {"topic": self._topic(camera, "status")}],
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
                    client.publish(f"homeassistant/{kind}/{node}/{slug(name)}/config", json.dumps(config), retain=True)
        return None

    def _note(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            _log.warning(f"nothing is going to the MQTT broker at {self._settings.host}: {trouble}; trying again")
