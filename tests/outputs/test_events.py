"""Storing events, ending what a dead process left open, and taking them to a webhook."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sightloop.config import Settings
from sightloop.core.events import Event
from sightloop.owner.steering import erase_pictures
from sightloop.service.messages import CameraOutput
from sightloop.service.plan import Feed, Plan
from sightloop.service.workers.outputs import Outputs
from sightloop.serving.results import Result
from sightloop.storage.buffer import expire
from sightloop.storage.events import Selection, add_events, read_events, read_snapshot, trim_events
from testbed.processes import wait_for

ARRIVAL = [Event("started", 7, "person"), Event("entered", 7, "person", zone="drive")]


def outputs_of(run, camera, output=None, **settings):
    return Outputs(run, Plan(run.folder, (Feed(camera, []),), Settings(**settings), True, output=output))


def sent(camera, events, tracks):
    result = Result(camera.name, 3, time.time(), "base", 0, (9, 9), [], events)
    return CameraOutput(camera.id, result, {each.track: b"picture" for each in events}, tracks)


def stored(run):
    return [each.event for each in read_events(run, Selection())]


@pytest.mark.parametrize("outputs_died_too", [False, True])
def test_a_track_whose_process_was_killed_is_ended_with_the_next_result(run, camera, tmp_path, outputs_died_too):
    outputs = outputs_of(run, camera, tmp_path / "out.jsonl")
    outputs.take(sent(camera, ARRIVAL, [7]))
    outputs = outputs_of(run, camera, tmp_path / "out.jsonl") if outputs_died_too else outputs
    outputs.take(CameraOutput(camera.id, tracks=[]))
    for _ in range(2):
        outputs.take(sent(camera, [], []))
    results = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [[each["event"] for each in result["events"]] for result in results] == [
        ["started", "entered"],
        ["left", "ended"],
        [],
    ]
    assert stored(run) == ["started", "entered", "left", "ended"]


def test_a_webhook_gets_the_events_that_it_asked_for_once_it_is_back(run, camera, caplog):
    bodies, statuses = [], iter([503, 200])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(next(statuses))
            self.end_headers()

    add_events(run, camera, time.time(), [Event("entered", 1, "person", zone="before it was asked for")], {})
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        webhook = {"url": f"http://127.0.0.1:{server.server_port}/s3cret", "events": ["entered"]}
        outputs_of(run, camera, webhook=webhook).take(sent(camera, ARRIVAL, [7]))
        wait_for(lambda: len(bodies) == 2, 20)
        server.shutdown()
    assert bodies[0] == bodies[1]
    assert (bodies[0]["zone"], bodies[0]["camera"], bodies[0]["snapshot"]) == ("drive", "yard", "cGljdHVyZQ==")
    assert "answers with status 503" in caplog.text and "s3cret" not in caplog.text


def test_snapshots_go_before_events_when_room_is_short_and_both_expire_and_are_erased(run, camera):
    for track in range(10):
        add_events(
            run, camera, time.time() - 86400 * (9.5 - track), [Event("started", track, "a")], {track: bytes(300)}
        )
    trim_events(run, camera, 2000)
    assert [track for track in range(10) if read_snapshot(run, camera, track)] == [7, 8, 9]
    assert len(stored(run)) == 8
    expire(run, days=2)
    assert (len(stored(run)), read_snapshot(run, camera, 7)) == (2, None)
    erase_pictures(run, camera, clips=False)
    assert (stored(run), read_snapshot(run, camera, 9)) == ([], None)


def test_events_stay_in_pairs_when_some_are_lost_on_their_way(run, camera):
    outputs = outputs_of(run, camera)
    outputs.take(sent(camera, [Event("ended", 3, "person"), ARRIVAL[1]], [7]))
    assert stored(run) == ["started", "entered"]
