"""Hands the cameras' results to a file, to subscribers and to a broker. However slow those are, only this waits."""

import socket
from collections.abc import Callable

import msgspec

from sightloop.outputs.json_lines import JsonLines
from sightloop.service.plan import Plan
from sightloop.service.workers.context import Context
from sightloop.serving.results import Result
from sightloop.storage.run import Run
from sightloop.stream.transport import Outbox, Publisher


def send(context: Context) -> None:
    with Run(context.plan.folder) as run:
        sinks = sinks_for(run, context.plan)
    inbox = context.inbox(Result, depth=2000)
    while True:
        context.heartbeat()
        result = inbox.receive(0.5)
        for sink in sinks:
            sink(result)


Sink = Callable[[Result | None], object]
"""It is called with each result, and with None whenever there has been none for a moment."""


def sinks_for(run: Run, plan: Plan) -> list[Sink]:
    sinks: list[Sink] = []
    if plan.output:
        sinks.append(JsonLines(plan.output))
    if plan.settings.publish:
        publisher = Publisher(plan.settings.publish)
        sinks.append(lambda result: publisher.publish(result.camera, msgspec.json.encode(result)) if result else None)
    if plan.listener:
        listener = Outbox(plan.listener, depth=5000)
        sinks.append(lambda result: result and listener.send(result))
    if plan.settings.mqtt:
        from sightloop.outputs.mqtt import Mqtt

        cameras = [feed.camera.name for feed in plan.feeds]
        # A copy of the run, elsewhere on this machine or on another, is another run.
        run_id = run.salted_hash(f"{socket.gethostname()} {run.folder.resolve()!a}")
        sinks.append(Mqtt(plan.settings.mqtt, run_id, cameras, run.classes))
    return sinks
