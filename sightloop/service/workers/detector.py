"""Answers every camera's frames, passes keyframes on to the labeller, and swaps new versions in."""

import json
import threading
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.serving import Answer, Server
from sightloop.adapter.syllabus import Syllabus
from sightloop.models.base import load_base
from sightloop.models.history import THRESHOLD
from sightloop.run import Run
from sightloop.service.dispatcher import UNANSWERED, Channel, Dispatcher
from sightloop.service.messages import Answered, Complaint, Decoded, Picked, ToDetector
from sightloop.service.stored import load_adapted, wanted_seats
from sightloop.service.workers.context import Context
from sightloop.tiers import Tier
from sightloop.types import Frame


@dataclass
class _Tally:
    served: Counter[str] = field(default_factory=Counter)
    dropped: int = 0
    age: float = 0.0
    serving: str = ""


def detect(context: Context) -> None:
    plan = context.plan
    names = {feed.camera.id: feed.camera.name for feed in plan.feeds}
    with Run(plan.folder) as run:
        base, classes = load_base(run.base, run.classes, plan.threads), run.classes
        buffers = {feed.camera.id: ReplayBuffer(run, feed.camera) for feed in plan.feeds}
        picker = Syllabus(run.base, classes, plan.settings).picker
        channels = {id: Channel(Server(b.background(), {}), picker(b.keyframes)) for id, b in buffers.items()}
    loaded = threading.Event()
    threading.Thread(target=_swap, args=(context, channels, loaded), daemon=True).start()
    loaded.wait()

    labeller = context.outbox("labeller", depth=8 if plan.live else 1)
    pass_on = labeller.send if plan.live else lambda message: context.deliver(labeller, message)
    executor = ThreadPoolExecutor(1) if plan.live else None
    dispatcher = Dispatcher(base, channels, plan.tier, lambda id, key: pass_on(Picked(id, key)), executor)
    inbox = context.inbox(ToDetector, depth=2)
    output = plan.output.open("a", buffering=1) if plan.output else None
    tallies: dict[int, _Tally] = {}
    while True:
        message = inbox.receive(0.1)
        if isinstance(message, Decoded):
            frame, last = message.frame, channels[message.camera].last
            answer = dispatcher.answer(message.camera, frame)
            tally = tallies.setdefault(message.camera, _Tally())
            tally.served[answer.model] += 1
            tally.dropped += max(frame.index - last.index - 1, 0) if last and last.take == frame.take else 0
            tally.age = time.time() - frame.time if plan.live else 0
            tally.serving = f"{answer.model} v{answer.version}" if answer.version else answer.model
            if output and answer is not UNANSWERED:
                output.write(_line(names[message.camera], frame, answer, classes))
        else:
            dispatcher.collect()
        if context.beat() or (message and not isinstance(message, Decoded)):
            for camera, tally in tallies.items():
                context.report(Answered(camera, tally.served, tally.dropped, tally.age, tally.serving))
            tallies = {}
        # A live source repeats that it has ended, so the news can wait for its last keyframe.
        if message and not isinstance(message, Decoded) and not dispatcher.is_looking_at(message.camera):
            pass_on(message)


def _swap(context: Context, channels: Mapping[int, Channel], loaded: threading.Event) -> None:
    """Loads each new version off the detection thread, so that a swap costs it one assignment."""
    plan = context.plan
    current: dict[int, object] = {}
    # A base that can't keep pace can't be fused, and then `fast` stands in for `best`.
    tiers = (Tier.BEST, Tier.FAST) if plan.tier is Tier.BEST else (plan.tier,)

    def complain(text: str) -> None:
        context.report(Complaint(text))

    with Run(plan.folder) as run:
        while True:
            for feed in plan.feeds:
                wanted = wanted_seats(run, feed.camera, *tiers)
                if (first := [seats[:1] for seats in wanted.values()]) != current.get(feed.camera.id):
                    current[feed.camera.id] = first
                    channel = channels[feed.camera.id]
                    adapted = load_adapted(run, feed.camera, wanted, complain, plan.threads)
                    for each in adapted.values():
                        if channel.last:  # A fine-tuned base is compiled at its first look.
                            each.detector.detect(channel.last)
                    channel.server.adapted = adapted
            loaded.set()
            time.sleep(1)


def _line(camera: str, frame: Frame, answer: Answer, classes: list[str]) -> str:
    found = answer.found.above(THRESHOLD)
    detections = [
        {"class": classes[class_id], "score": round(score, 3), "box": [round(side, 1) for side in box]}
        for class_id, score, box in zip(found.classes, found.scores.tolist(), found.boxes.tolist(), strict=True)
    ]
    about = {"camera": camera, "frame": frame.index, "time": round(frame.time, 3)}
    return json.dumps({**about, "model": answer.model, "version": answer.version, "detections": detections}) + "\n"
