"""Stores the cameras' events, and hands their results on. However slow the receivers are, only this waits."""

import socket
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from sightloop.core.events import Event
from sightloop.outputs.courier import Courier
from sightloop.outputs.event_log import EventLog
from sightloop.outputs.json_lines import JsonLines
from sightloop.service.messages import CameraOutput
from sightloop.service.plan import Plan
from sightloop.service.workers.context import Context
from sightloop.serving.results import NO_MODEL, Result
from sightloop.storage.events import StoredEvent, set_receivers
from sightloop.storage.run import Run
from sightloop.stream.transport import Outbox, Publisher

Sink = Callable[[Result | None], object]
"""It is called with each result, and with None whenever there has been none for a moment."""
_LONGEST_WAIT = 10.0
"""For the records. It must be well short of the time after which this worker counts as hung."""
_BROKER_PAUSE = 1.0
_LAST_SECONDS = 0.4
"""For each receiver to get a watch's last events. Any that it misses are sent at the next start."""


def send(context: Context) -> None:
    outputs, inbox = Outputs(Run(context.plan.folder), context.plan), context.inbox(CameraOutput, depth=2000)
    while True:
        context.heartbeat()
        output = inbox.receive(0.5)
        outputs.take(output)
        if output:
            inbox.reply(True)


class Outputs:
    def __init__(self, run: Run, plan: Plan) -> None:
        run.limit_waiting(_LONGEST_WAIT)
        self._cameras = {feed.camera.id: feed.camera for feed in plan.feeds}
        self._log = EventLog(run, list(self._cameras.values()), plan.settings.event_bytes, self._wake_couriers)
        self._sinks, self._couriers = _result_sinks(plan), list[Courier]()
        self._unreported = defaultdict[int, list[Event]](list)
        """Events that came with no answered frame. They go out with the camera's next result."""
        self._latest: dict[int, Result] = {}
        self._add_receivers(run, plan)

    def take(self, output: CameraOutput | None) -> None:
        result = self._result_of(output) if output else None
        for sink in self._sinks:
            sink(result)
        for courier in self._couriers if output and output.is_last else ():
            courier.wait(_LAST_SECONDS)

    def _result_of(self, output: CameraOutput) -> Result | None:
        camera, result, unreported = self._cameras[output.camera], output.result, self._unreported[output.camera]
        if result:
            unreported += self._log.add(camera, result.time, result.events, output.snapshots)
        if output.tracks is not None:
            unreported += self._log.end_all_but(camera, output.tracks)
        if result and result.model != NO_MODEL:
            self._latest[camera.id] = result
        elif output.is_last and unreported:
            latest = self._latest.get(camera.id)
            frame, size = (latest.frame + 1, latest.size) if latest else (0, (0, 0))
            result = Result(camera.name, frame, round(time.time(), 3), NO_MODEL, 0, size, [], [])
        else:
            return None
        return replace(result, events=self._unreported.pop(camera.id))

    def _add_receivers(self, run: Run, plan: Plan) -> None:
        settings = plan.settings
        with suppress(sqlite3.OperationalError):
            set_receivers(run, [name for name in ("mqtt", "webhook") if getattr(settings, name)])
        if settings.mqtt:
            from sightloop.outputs.mqtt import Mqtt

            # A copy of the run, elsewhere on this machine or on another, is another run.
            run_id = run.salted_hash(f"{socket.gethostname()} {run.folder.resolve()!a}")
            mqtt = Mqtt(settings.mqtt, run_id, run, self._log)
            self._sinks.append(mqtt)
            self._couriers.append(Courier(run.folder, "mqtt", mqtt.deliver, _BROKER_PAUSE))
        if settings.webhook:
            from sightloop.outputs.webhook import Webhook

            self._couriers.append(Courier(run.folder, "webhook", Webhook(settings.webhook).deliver))

    def _wake_couriers(self, unstored: list[StoredEvent]) -> None:
        for courier in self._couriers:
            courier.wake(unstored)


def _result_sinks(plan: Plan) -> list[Sink]:
    sinks: list[Sink] = []
    if plan.output:
        sinks.append(JsonLines(plan.output))
    if plan.settings.publish:
        publisher = Publisher(plan.settings.publish)
        sinks.append(lambda result: publisher.publish(result.camera, msgspec.json.encode(result)) if result else None)
    if plan.listener:
        listener = Outbox(plan.listener, depth=5000)
        sinks.append(lambda result: result and listener.send(result))
    return sinks
