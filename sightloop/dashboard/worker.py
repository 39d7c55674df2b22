"""The dashboard's process. No camera waits for it, so no browser can slow detection."""

import os
import socket

import uvicorn

from sightloop.dashboard.access import Access
from sightloop.dashboard.app import make_app
from sightloop.dashboard.service import Service
from sightloop.service.workers.context import Context, endpoint


def serve(context: Context, listener: socket.socket, access: Access) -> None:
    os.nice(2)

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            context.heartbeat()
            return await super().on_tick(counter)

    app = make_app(Service(context.plan.folder, endpoint(context.sockets, "supervisor")), access)
    # An access log would hold the token.
    config = uvicorn.Config(app, log_level="critical", access_log=False, server_header=False, proxy_headers=False)
    Server(config).run([listener])
