"""Where results go. A sink is called with each result, and with None whenever there has been none for a moment."""

import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from sightloop.service.plan import Plan
from sightloop.service.results import Result
from sightloop.storage.run import Run
from sightloop.stream.transport import Outbox, Publisher

Sink = Callable[[Result | None], object]


def sinks_for(run: Run, plan: Plan, complain: Callable[[str], None]) -> list[Sink]:
    sinks: list[Sink] = []
    if plan.output:
        sinks.append(JsonLines(plan.output, complain))
    if plan.settings.publish:
        publisher = Publisher(plan.settings.publish)
        sinks.append(lambda result: publisher.publish(result.camera, msgspec.json.encode(result)) if result else None)
    if plan.listener:
        listener = Outbox(plan.listener, depth=5000)
        sinks.append(lambda result: result and listener.send(result))
    if plan.settings.mqtt:
        from sightloop.service.mqtt import Mqtt

        sinks.append(Mqtt(plan.settings.mqtt, [feed.camera.name for feed in plan.feeds], run.classes, complain))
    return sinks


class JsonLines:
    """Opened for each line, so that the file can be rotated or deleted at any time."""

    def __init__(self, path: Path, complain: Callable[[str], None]) -> None:
        self._path, self._complain, self._failing = path, complain, False

    def __call__(self, result: Result | None) -> None:
        if not result:
            return
        line = msgspec.json.encode(result) + b"\n"
        try:
            with self._path.open("ab", buffering=0) as file:
                if (written := file.write(line)) < len(line):  # The disk is full. Half a line would spoil the next.
                    os.ftruncate(file.fileno(), file.tell() - written)
                    return
            self._failing = False
        except OSError as error:
            if not self._failing:
                self._complain(f"results are being lost: can't write {self._path}: {error.strerror}")
            self._failing = True
