"""The dashboard's process. No camera waits for it, so no browser can slow detection."""

import functools
import os
import socket

import uvicorn

from sightloop.dashboard.app import make_app
from sightloop.dashboard.service import Service
from sightloop.service.messages import AskState, Snapshot, SnapshotRequest, State
from sightloop.service.roster import camera_worker
from sightloop.service.workers.context import Context
from sightloop.storage.run import Camera


def serve(context: Context, listener: socket.socket, token: str | None) -> None:
    os.nice(2)
    outbox, plan = functools.cache(lambda worker: context.outbox(worker, depth=2)), context.plan
    watched = {feed.camera.id for feed in plan.feeds if plan.live and not plan.settings.ray}

    def ask_snapshot(camera: Camera, with_base: bool) -> Snapshot | None:
        return (
            outbox(camera_worker(camera.id)).ask(SnapshotRequest(with_base), Snapshot, 1)
            if camera.id in watched
            else None
        )

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            context.heartbeat()
            return await super().on_tick(counter)

    mode = "teaching" if plan.teaches_at else "stopped"
    if plan.feeds:
        mode = "watching" if plan.live else "replaying"
    given = plan.heldout.camera.id if plan.heldout else None
    service = Service(
        plan.folder,
        mode,
        lambda: outbox("supervisor").ask(AskState(), State, 2),
        ask_snapshot,
        given,
        frozenset(watched),
    )
    # An access log would hold the token.
    config = uvicorn.Config(
        make_app(service, token), log_level="critical", access_log=False, server_header=False, proxy_headers=False
    )
    Server(config).run([listener])
