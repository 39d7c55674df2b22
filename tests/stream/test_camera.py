import itertools
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sightloop.core.pictures import compress
from sightloop.stream import camera
from sightloop.stream.address import parse_address
from sightloop.stream.simulated import SIZE, SimulatedCamera


@contextmanager
def mjpeg_server(status=200, stall=False):
    """Sends 40 frames to each client, then hangs up or falls silent."""
    jpeg, done = compress(SimulatedCamera().frame(0).image), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
            self.wfile.write(part * 40 * (status == 200))
            done.wait(30 * stall)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield parse_address(f"http://me:s3cret@127.0.0.1:{server.server_port}/video")
        done.set()
        server.shutdown()


@pytest.mark.parametrize("stall", [False, True])
def test_a_camera_that_dies_or_stalls_is_reconnected_as_a_new_take(monkeypatch, stall):
    monkeypatch.setattr(camera, "READ_SECONDS", 0.5)
    links = []
    with mjpeg_server(stall=stall) as address:
        frames = list(itertools.islice(camera.read_camera(address, links.append), 45))
    assert {frame.size for frame in frames} == {SIZE}
    assert len({frame.segment for frame in frames}) == 2
    assert any(link.state.startswith("down") for link in links)


@pytest.mark.parametrize(("status", "cause"), [(401, "wrong user name or password"), (404, "no stream at that path")])
def test_a_refusal_names_its_cause_and_no_url(status, cause):
    def stop(link):
        raise StopAsyncIteration(link)

    with mjpeg_server(status) as address, pytest.raises(StopAsyncIteration) as stopped:
        next(camera.read_camera(address, stop))
    assert stopped.value.args[0] == camera.Link(f"down: {cause}", refused=status == 401)
