"""A watch's counts, events and snapshots over MQTT."""

import time
from datetime import datetime

import msgspec

from sightloop.config import MqttSettings
from sightloop.outputs.broker import Broker
from sightloop.outputs.courier import NotDelivered
from sightloop.outputs.event_log import EventLog
from sightloop.outputs.home_assistant import Device
from sightloop.serving.results import NO_MODEL, Result
from sightloop.storage.controls import read_controls
from sightloop.storage.events import Selection, StoredEvent, count_events
from sightloop.storage.run import Camera, Run

_DOWN_SECONDS = 10.0
_REFRESH_SECONDS = 5.0


class Mqtt:
    def __init__(self, settings: MqttSettings, run_id: str, run: Run, log: EventLog) -> None:
        self._prefix, self._run, self._log = settings.prefix, run, log
        self._cameras = {camera.name: camera for camera in log.open}
        self._devices = {name: self._device(camera) for name, camera in self._cameras.items()}
        self._heard_at = dict.fromkeys(self._cameras, -_DOWN_SECONDS)
        self._refresh_at = 0.0
        self._broker = Broker(settings, run_id)
        self._broker.start()

    def __call__(self, result: Result | None) -> None:
        if result and result.model != NO_MODEL:
            self._heard_at[result.camera] = time.monotonic()
        if result:
            self._publish_state(result.camera, any(event.line for event in result.events))
        if self._broker.is_untidy or time.monotonic() >= self._refresh_at:
            self._refresh()

    def deliver(self, event: StoredEvent, snapshot: bytes | None) -> None:
        """From a courier's thread."""
        if not (device := self._devices.get(event.camera)):
            return
        if not self._broker.send(f"{device.topic}/events", msgspec.json.encode(event)):
            raise NotDelivered
        if snapshot and event.event != "left":
            self._broker.send(f"{device.topic}/snapshot", snapshot)

    def _device(self, camera: Camera) -> Device:
        return Device(self._prefix, camera.name, self._run.classes, read_controls(self._run, camera).areas)

    def _refresh(self) -> None:
        """Takes up changed zones, a new day, a silent camera and a new connection."""
        self._refresh_at = time.monotonic() + _REFRESH_SECONDS
        devices = {name: self._device(camera) for name, camera in self._cameras.items()}
        if any(devices[name].areas != device.areas for name, device in self._devices.items()):
            self._devices = devices
            self._broker.start_over()
        is_untidy = self._broker.is_untidy
        for name, device in self._devices.items():
            self._broker.retain(device.discovery(self._broker.status_topic))
            self._publish_state(name, with_lines=True)
        if is_untidy:
            self._broker.tidy()

    def _publish_state(self, name: str, with_lines: bool) -> None:
        camera, device = self._cameras[name], self._devices[name]
        is_up = time.monotonic() - self._heard_at[name] < _DOWN_SECONDS
        self._broker.retain({f"{device.topic}/status": "online" if is_up else "offline"})
        self._broker.retain(device.presence(self._log.open[camera].values()))
        if with_lines and any(area.is_line for area in device.areas):
            midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
            today = count_events(self._run, Selection(camera.id, since=midnight, event="crossed"))
            self._broker.retain(device.crossings(today))
