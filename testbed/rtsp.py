"""Real RTSP cameras on loopback: a mediamtx, and threads that publish looped video to it at its own pace."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import quote

import av

from testbed.processes import free_port, is_listening, running, wait_for
from testbed.videos import packets_for_ever

PASSWORD = "pl@nted#s3cret"
_SETTINGS = {
    "logLevel": "error",
    "rtspTransports": ["tcp"],
    "rtspAuthMethods": ["digest"],
    "readTimeout": "60s",
    **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
    "authInternalUsers": [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "cam", "pass": PASSWORD, "permissions": [{"action": "read"}]},
    ],
    "paths": {"all_others": {}},
}


@contextlib.contextmanager
def rtsp_server(**settings):
    """Yields its host and port. `settings` are mediamtx's."""
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        Path(folder, "mediamtx.yml").write_text(
            json.dumps({**_SETTINGS, "rtspAddress": f"127.0.0.1:{port}", **settings})
        )
        # Go's runtime dies under a library that is preloaded to hide processor features.
        environment = os.environ | {"LD_PRELOAD": ""}
        with running(["mediamtx", "mediamtx.yml"], cwd=folder, stdout=subprocess.DEVNULL, env=environment):
            wait_for(lambda: is_listening(port), 30)
            yield f"127.0.0.1:{port}"


class Camera:
    """Set `stalled` to keep its connection open but silent."""

    def __init__(self, server, name, transport="tcp"):
        self._transport = transport
        self.place, self.url = f"{server}/{name}", f"rtsp://cam:{quote(PASSWORD)}@{server}/{name}"
        self.stalled, self._stop, self._thread = False, threading.Event(), None

    def start(self, video):
        self._stop.clear()
        self._thread = threading.Thread(target=self._publish, args=(video,), daemon=True)
        self._thread.start()
        return self

    def stop(self):
        self._stop.set()
        self._thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def _publish(self, video):
        options = {"rtsp_transport": self._transport}
        with av.open(video) as model, av.open(f"rtsp://{self.place}", "w", "rtsp", options) as container:
            stream, start = container.add_stream_from_template(model.streams.video[0]), time.monotonic()
            for due, packet in packets_for_ever(video):
                if self._stop.wait(max(start + max(due, 0) - time.monotonic(), 0)):
                    return
                packet.stream = stream
                if not self.stalled:
                    container.mux(packet)
