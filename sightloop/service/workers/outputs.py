"""Hands the cameras' results to a file, to subscribers and to a broker. However slow those are, only this waits."""

from sightloop.service.messages import Complaint
from sightloop.service.results import Result
from sightloop.service.sinks import sinks_for
from sightloop.service.workers.context import Context
from sightloop.storage.run import Run


def send(context: Context) -> None:
    with Run(context.plan.folder) as run:
        sinks = sinks_for(run, context.plan, lambda text: context.report(Complaint(text)))
    inbox = context.inbox(Result, depth=2000)
    while True:
        context.beat()
        result = inbox.receive(0.5)
        for sink in sinks:
            sink(result)
