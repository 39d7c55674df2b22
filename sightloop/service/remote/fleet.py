"""Spreading a run's cameras over a Ray cluster. Ray places the nodes; this keeps one run up to date with them all."""

import logging
import os
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from sightloop.config import Settings
from sightloop.core.errors import SightloopError
from sightloop.service.messages import (
    CameraOutput,
    CameraState,
    Complaint,
    Finished,
    FrameCounts,
    LinkState,
    ReadProgress,
)
from sightloop.service.plan import Feed
from sightloop.service.remote.bundle import pack, unpack
from sightloop.service.remote.node import CameraUpdate, FleetNode, NodeReport
from sightloop.service.workers.context import Context
from sightloop.service.workers.learner import ActivityReporter
from sightloop.serving.results import NO_MODEL
from sightloop.storage.activity import Activity
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.certificates import trust_certificate, trusted_certificates
from sightloop.storage.controls import read_controls
from sightloop.storage.history import History
from sightloop.storage.recordings import Bookmarks, held_out
from sightloop.storage.run import HOG_FILE, Run, read_manifest
from sightloop.stream.changes import Changed

_MOST_FAILURES = 5


@dataclass
class _Group:
    feeds: tuple[Feed, ...]
    actor: Any = None
    asked: Any = None
    """The reference to its next report."""
    known: dict[int, int] = field(default_factory=dict)
    counted: dict[int, CameraState] = field(default_factory=dict)
    share_read: float = 0.0
    failures: int = 0


def node_settings(settings: Settings) -> Settings:
    """Without the fleet's outputs and secrets."""
    own: dict[str, Any] = {"cameras": (), "ray": None, "mqtt": None, "publish": None, "token": None, "webhook": None}
    if settings.ray and not settings.ray.gpus:  # Ray hides none of a node's GPUs from an actor that asks for none.
        own["device"] = "cpu"
    return settings.model_copy(update=own)


def lead(context: Context) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    plan, needs = context.plan, context.plan.settings.ray
    assert needs
    try:
        ray.init(needs.address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError, ValueError:
        raise SightloopError(f"there is no Ray cluster at {needs.address}") from None
    size = needs.cameras if plan.live else 1
    groups = [_Group(plan.feeds[start : start + size]) for start in range(0, len(plan.feeds), size)]
    fleet, waiting = _Fleet(context, ray.remote(num_cpus=needs.cpus, num_gpus=needs.gpus)(FleetNode)), list(groups)
    report = ActivityReporter(context, Run(plan.folder))
    while waiting:
        for group in waiting:
            group.asked = group.asked or fleet.ask(group)
        unplaced = sum(not group.counted for group in waiting)
        doing = f"{unplaced} groups of cameras wait for {needs.cpus:g} CPUs and {needs.gpus:g} GPUs"
        context.heartbeat(doing if unplaced else "")
        report(Activity("remote"))
        time.sleep(0.25)
        ready = set(ray.wait([group.asked for group in waiting], num_returns=len(waiting), timeout=0)[0])
        for group in [group for group in waiting if group.asked in ready]:
            try:
                node_report, group.asked = ray.get(group.asked), None
            except ray.exceptions.RayError:
                ray.kill(group.actor)
                fleet.lose(group, "is gone")
                continue
            fleet.hear(group, node_report)
            if node_report.exit_status is not None:
                ray.kill(group.actor)
                if node_report.failed and plan.live:
                    fleet.lose(group, "has failed")
                else:
                    waiting.remove(group)
        context.report(ReadProgress(sum(group.share_read for group in groups) / len(groups)))
    context.report(Finished(context.name))


class _Fleet:
    def __init__(self, context: Context, node: Any) -> None:
        self._context, self._node, self._run = context, node, Run(context.plan.folder)
        self._outputs = context.outbox("outputs", depth=2000)

    def ask(self, group: _Group) -> Any:
        run, plan = self._run, self._context.plan
        if not group.actor:
            assert plan.settings.ray
            own = node_settings(plan.settings)
            threads = max(int(plan.settings.ray.cpus) // (2 if plan.live else 1), 1)
            part = replace(plan, feeds=group.feeds, settings=own, heldout=None, output=None, threads=threads)
            part = replace(part, learner_threads=max(int(plan.settings.ray.cpus), 1))
            hog = (run.folder / HOG_FILE).read_bytes() if (run.folder / HOG_FILE).exists() else None
            part = replace(part, listener="wanted" if plan.live else "")
            for feed in group.feeds if plan.live else ():  # An earlier node's tracks have died with it.
                self._outputs.send(CameraOutput(feed.camera.id, tracks=[]))
            group.actor = self._node.remote(part, read_manifest(run.folder), hog, self._updates(group, True))
        return group.actor.exchange.remote(self._updates(group, False))

    def lose(self, group: _Group, what: str) -> None:
        names = ", ".join(feed.camera.name for feed in group.feeds)
        group.actor, group.asked, group.known, group.counted = None, None, {}, {}
        group.failures += 1
        if group.failures >= _MOST_FAILURES and not self._context.plan.live:
            raise SightloopError(f"the nodes that had {names} failed {group.failures} times")
        self._context.complain(f"the node that had {names} {what}; resuming from what was last promoted")
        for feed in group.feeds:
            self._context.report(LinkState(feed.camera.id, "moving to another node"))

    def hear(self, group: _Group, node_report: NodeReport) -> None:
        run, report = self._run, self._context.report
        group.share_read = node_report.state.share_read
        ids = {feed.camera.name: feed.camera.id for feed in group.feeds}
        for result in node_report.results:
            self._outputs.send(CameraOutput(ids[result.camera], result, is_last=result.model == NO_MODEL))
        for place in node_report.certificates.keys() - trusted_certificates(run).keys():
            trust_certificate(run, place, node_report.certificates[place])
        for text in node_report.complaints:
            report(Complaint(text))
        if node_report.exit_status and not (node_report.failed and self._context.plan.live):
            report(Complaint(f"{', '.join(feed.camera.name for feed in group.feeds)}: only partly done", 1))
        for camera in (feed.camera for feed in group.feeds):
            with run.transaction():
                if bundle := node_report.bundles.get(camera.id):
                    unpack(run, camera, bundle, self._context.plan.settings)
                    group.known[camera.id] = History(run, camera).latest_change()
                for fingerprint, next_frame in node_report.places.get(camera.id, {}).items():
                    Bookmarks(run, camera).move(fingerprint, next_frame)
                if camera.id in node_report.keyframes:
                    ReplayBuffer(run, camera).set_keyframes(node_report.keyframes[camera.id])
            if bundle:
                report(Changed(camera.id))
            if now := node_report.state.cameras.get(camera.id):
                before, group.counted[camera.id] = group.counted.get(camera.id, CameraState()), now
                served = Counter(now.served) - Counter(before.served)
                report(LinkState(camera.id, now.link, now.refused))
                dropped = now.dropped - before.dropped
                report(FrameCounts(camera.id, served, dropped, now.age, now.serving, now.tier, now.live_version))

    def _updates(self, group: _Group, starting: bool) -> dict[int, CameraUpdate]:
        """A swap here that the node didn't make is its owner's, or an earlier node's."""
        run, updates, certificates = self._run, {}, trusted_certificates(self._run)
        for camera in (feed.camera for feed in group.feeds):
            if bundle := pack(run, camera, group.known.get(camera.id, 0)):
                group.known[camera.id] = bundle.swap
            places = Bookmarks(run, camera).places() if starting else {}
            controls, keyframes = read_controls(run, camera), ReplayBuffer(run, camera).keyframes
            updates[camera.id] = CameraUpdate(controls, bundle, held_out(run), places, keyframes, certificates)
        return updates
