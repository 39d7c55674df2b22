"""Each kind of live camera, on servers of the test's own."""

import itertools
import re
import socketserver
import ssl
import threading
from contextlib import closing

import av
import pytest

from sightloop.cli import probe
from sightloop.core.errors import SightloopError
from sightloop.stream import connection
from sightloop.stream.address import parse_address, parse_device
from sightloop.stream.camera import Link, read_camera
from sightloop.stream.failures import CameraDown, Untrusted
from sightloop.stream.recording import Recording
from sightloop.stream.simulated import SIZE
from sightloop.stream.tls import check_against_run
from testbed.http_cameras import CHALLENGE, http_camera, is_right_digest, self_signed
from testbed.processes import free_port, sightloop
from testbed.rtsp import Camera, rtsp_server
from testbed.site import film


@pytest.fixture
def read(run):
    """That many frames from a URL, reconnecting if need be, and the states of the link meanwhile."""

    def read(url, count):
        states = []

        def note(link):
            states.append(link.state)
            assert len(states) < 200, link.state

        with closing(read_camera(parse_address(url), check_against_run(run.folder), note, print)) as frames:
            return list(itertools.islice(frames, count)), set(states)

    return read


@pytest.fixture
def connect(run):
    """The frames of one connection."""
    return lambda url: connection.Connection(parse_address(url), check_against_run(run.folder)).frames(int)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("video"), frames=32)


@pytest.mark.parametrize("path", ["video", "stalling"])
def test_a_camera_that_dies_or_stalls_is_reconnected_as_a_new_segment(read, monkeypatch, path):
    monkeypatch.setattr(connection, "READ_SECONDS", 0.5)
    with http_camera() as server:
        frames, states = read(f"{server.url}/{path}", 45)
    assert {frame.size for frame in frames} == {SIZE}
    assert len({frame.segment for frame in frames}) == 2
    assert any(state.startswith("down") for state in states)


@pytest.mark.parametrize(
    ("password", "path", "cause"),
    [("wr0ng", "video", "wrong user name or password"), ("s3cret", "other", "no stream at that path")],
)
def test_a_refusal_names_its_cause_and_no_url(password, path, cause):
    def stop(link):
        raise StopAsyncIteration(link)

    with http_camera() as server, pytest.raises(StopAsyncIteration) as stopped:
        next(read_camera(parse_address(f"{server.url.replace('s3cret', password)}/{path}"), print, stop, print))
    assert stopped.value.args[0] == Link(f"down: {cause}", refused=password == "wr0ng")


def test_a_snapshot_url_is_polled_as_one_unbroken_stream(read):
    with http_camera() as server:
        frames, states = read(f"{server.url}/snapshot", 3)
    assert [(frame.index, frame.segment) for frame in frames] == [(index, frames[0].segment) for index in range(3)]
    assert states == {"up"}


def write_playlist(video, path, **options):
    with av.open(video) as source, av.open(path, "w", options={"hls_time": "1", **options}) as playlist:
        stream = playlist.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda each: each.size, source.demux()):
            packet.stream = stream
            playlist.mux(packet)


def test_a_playlist_is_followed_at_its_own_pace_and_no_other_server_gets_the_login(read, video, tmp_path):
    write_playlist(video, tmp_path / "live.m3u8")
    with http_camera() as server, http_camera(needs_login=False) as other:
        server.files = other.files = {f"/{path.name}": path.read_bytes() for path in tmp_path.glob("live*")}
        listing = server.files["/live.m3u8"].replace(b"#EXT-X-ENDLIST", b"")
        server.files["/live.m3u8"] = listing.replace(b"live1.ts", b"http://127.0.0.1:%d/live1.ts" % other.server_port)
        frames, states = read(f"{server.url}/live.m3u8", 20)
    assert min(later.time - earlier.time for earlier, later in itertools.pairwise(frames)) > 0.1
    assert (states, other.requests) == ({"up"}, [("/live1.ts", "")])


def test_a_playlist_may_name_ranges_of_one_file(read, video, tmp_path):
    write_playlist(video, tmp_path / "live.m3u8", hls_flags="single_file")
    with http_camera() as server:
        server.files = {f"/{path.name}": path.read_bytes() for path in tmp_path.glob("live*")}
        assert b"BYTERANGE" in server.files["/live.m3u8"]
        frames, _ = read(f"{server.url}/live.m3u8", 18)
    originals = itertools.islice(Recording(video), 18)
    assert all((frame.image == original.image).all() for frame, original in zip(frames, originals, strict=True))


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1 is deprecated")
def test_an_old_camera_may_speak_only_tls_1_0(connect, program, tmp_path):
    certificate = self_signed(program("openssl"), tmp_path / "old.pem")
    with http_camera(certificate=certificate, newest_tls=ssl.TLSVersion.TLSv1) as server:
        assert next(connect(f"{server.url}/video")).size == SIZE


def test_a_usb_camera_that_isnt_plugged_in_is_down(run):
    with pytest.raises(CameraDown, match=r"(?i)no such"):
        next(connection.Connection(parse_device("/dev/video99"), check_against_run(run.folder)).frames(int))


def test_srt_is_refused_with_a_way_round():
    with pytest.raises(SightloopError, match="relay"):
        parse_address("srt://camera.example:9000")


def test_no_proxy_is_told_of_a_camera(read, monkeypatch):
    with http_camera() as server, http_camera() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        frames, _ = read(f"{server.url}/video", 1)
    assert (len(frames), proxy.requests) == (1, [])


def test_a_changed_certificate_gets_nothing_until_the_owner_accepts_it(connect, program, tmp_path):
    first, second = (self_signed(program("openssl"), tmp_path / name) for name in ("first.pem", "second.pem"))
    with http_camera(certificate=first) as server:
        assert next(connect(f"{server.url}/video")).size == SIZE
    with http_camera(certificate=second, port=server.server_port) as server:
        with pytest.raises(Untrusted) as refusal:
            next(connect(f"{server.url}/video"))
        assert server.requests == []
        assert sightloop(*str(refusal.value).partition("sightloop ")[2].split()).returncode == 0
        assert next(connect(f"{server.url}/video")).size == SIZE


def test_rtsps_keeps_to_its_first_certificate(read, connect, mediamtx, program, video, tmp_path):
    def server_with(name):
        path = self_signed(program("openssl"), tmp_path / name)
        options = {"rtspsAddress": f"127.0.0.1:{port}", "rtspServerKey": str(path), "rtspServerCert": str(path)}
        return rtsp_server(rtspEncryption="optional", **options)

    port = free_port()
    with server_with("first.pem") as server, Camera(server, "yard").start(video) as camera:
        url = camera.url.replace("rtsp", "rtsps").replace(server, f"127.0.0.1:{port}")
        frames, _ = read(url, 8)
        assert len({frame.segment for frame in frames}) == 1
    with server_with("second.pem"), pytest.raises(Untrusted):
        next(connect(url))


def test_a_camera_that_refuses_tcp_is_read_over_udp(read, mediamtx, video):
    port = free_port() & ~1
    addresses = {"rtpAddress": f"127.0.0.1:{port}", "rtcpAddress": f"127.0.0.1:{port + 1}"}
    with rtsp_server(rtspTransports=["udp"], **addresses) as server, Camera(server, "yard", "udp").start(video) as yard:
        assert read(yard.url, 1)[0][0].size == SIZE


def test_rtmp_is_read(read, mediamtx, video):
    place = f"127.0.0.1:{free_port()}"
    anyone = [{"user": "any", "permissions": [{"action": "publish"}, {"action": "read"}]}]
    with (
        rtsp_server(rtmp=True, rtmpAddress=place, authInternalUsers=anyone) as server,
        Camera(server, "live/yard").start(video),
    ):
        assert read(f"rtmp://{place}/live/yard", 1)[0][0].size == SIZE


def test_an_rtsp_stall_ends_the_connection_at_the_first_timeout(read, connect, mediamtx, video, monkeypatch):
    monkeypatch.setattr(connection, "READ_SECONDS", 1)
    with rtsp_server() as server, Camera(server, "yard").start(video) as camera:
        read(camera.url, 1)
        frames, times = connect(camera.url), []
        times.append(next(frames).time)
        camera.stalled = True
        with pytest.raises(CameraDown, match="no video arrives"):
            times.extend(frame.time for frame in frames)
    assert all(later - earlier < 1 for earlier, later in itertools.pairwise(times))


def test_an_rtsp_camera_may_offer_only_sha_256(connect):
    class Handler(socketserver.StreamRequestHandler):
        """It has no stream, and says so only to the right password."""

        def handle(self):
            while request := b"".join(iter(self.rfile.readline, b"\r\n") if self.rfile.peek() else ()).decode():
                headers = dict(re.findall(r"(?m)^([\w-]+): (.*)\r", request))
                is_right = is_right_digest(request.split()[0], headers.get("Authorization", ""))
                status = "404 Not Found" if is_right else f"401 Unauthorized\r\nWWW-Authenticate: {CHALLENGE}"
                self.wfile.write(f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n\r\n".encode())

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(CameraDown, match="no stream at that path"):
            next(connect(f"rtsp://me:s3cret@127.0.0.1:{server.server_address[1]}/yard"))


def test_probe_says_what_it_found_or_what_is_wrong(monkeypatch, capsys):
    monkeypatch.setattr(probe, "_SECONDS", 0)
    with http_camera() as server:
        probe.probe_source(f"{server.url}/snapshot", None)
        with pytest.raises(SightloopError, match=r"^http://127.0.0.1:\d+: wrong user name or password$"):
            probe.probe_source(f"{server.url.replace('s3cret', 'wr0ng')}/snapshot", None)
    assert re.search(r"(?s)384×288 at .* is polled.* answer about \d+ busy frames", capsys.readouterr().out)
