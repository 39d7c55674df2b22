"""The dashboard of a real `watch`, in real Chromium."""

import json
import os
import re
import shutil
import signal
from contextlib import ExitStack

import psutil
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from sightloop.cli.main import app
from sightloop.core.pictures import compress
from sightloop.owner.steering import steer
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Run
from sightloop.stream.simulated import SimulatedCamera
from testbed.http_cameras import http_camera
from testbed.processes import COMMAND, fetch, free_port, is_listening, running, wait_for
from tests.conftest import FORMATS

NAME = "<img src=x onerror=alert(1)>"


class Watch(ExitStack):
    def __init__(self, run):
        super().__init__()
        self.run, self.port = run, free_port()

    def start(self, source):
        command = "watch", source, "--camera", NAME, "--run", self.run, "--dashboard", self.port, "--tier", "fast"
        log = self.run.with_name("log")
        self.process = self.enter_context(running([*COMMAND, *command], stderr=self.enter_context(log.open("w"))))
        self.address = wait_for(lambda: re.search(r"The dashboard is at (\S+)\n", log.read_text()))[1]

    def kill(self, worker):
        next(each for each in psutil.Process(self.process.pid).children(True) if each.name() == worker).kill()


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    with Watch(shutil.copytree(FORMATS / "2", tmp_path_factory.mktemp("browser") / "run")) as started:
        with Run(started.run) as opened:
            opened.db.execute("UPDATE cameras SET name = ?", (NAME,))
            steer(opened, opened.camera(None), paused=True)
        started.start("simulated:0")
        yield started


@pytest.fixture
def page(open_page, watch):
    return open_page(watch.address)


def test_the_live_view_moves_beside_the_base_and_fits_a_phone(page):
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.get_by_text("● up")).to_be_visible()
    base, adapted = (page.locator("#live .view").nth(at) for at in (0, 1))
    expect(adapted.locator(".tag").first).to_contain_text("person #")
    expect(base).to_contain_text("its latest look")
    expect(adapted.locator("image")).not_to_have_attribute("href", adapted.locator("image").get_attribute("href"))
    page.set_viewport_size({"width": 360, "height": 740})
    expect(page.locator(".tracklet").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_rollback_is_served_and_marked_on_the_curve(page):
    accuracy, served = page.locator("#accuracy"), page.locator("#live .view").nth(1)
    expect(accuracy).to_contain_text(re.compile(r"Held-out AP5097\.7.*v1 answers the frames, as fast"))
    expect(page.locator("#progress")).to_have_text("paused, because you paused it")
    expect(accuracy.locator(".swap")).to_have_count(2)
    page.locator("[data-version='0'] button").click()
    expect(served).to_contain_text("the base serves")
    page.locator("[data-version='1']").get_by_role("button", name="Serve this").click()
    expect(served).to_contain_text("specialist v1")
    expect(accuracy.locator(".swap")).to_have_count(4)
    page.get_by_role("button", name="Pin v1").click()
    expect(page.get_by_text("serving, pinned")).to_be_visible()


def test_one_click_rejects_a_tracklet(page, watch):
    def rejections():
        with Run(watch.run) as run:
            return run.db.execute("SELECT count(*) FROM rejections").fetchone()[0]

    before = rejections()
    page.get_by_role("button", name="That isn't a person").first.click()
    wait_for(lambda: page.wait_for_timeout(50) or rejections() == before + 1, 30)


def test_a_clip_is_recorded_kept_out_labelled_scored_as_in_eval_and_erased(page, watch):
    run = watch.run
    assert page.request.post(f"http://127.0.0.1:{watch.port}/api/cameras/1/clips", data={"seconds": 5}).ok
    expect(page.get_by_text("recording 5 seconds")).to_be_visible()
    with Run(run) as opened:
        buffer = ReplayBuffer(opened, opened.camera(None))
        before = buffer.keyframes
        page.get_by_role("button", name="Resume learning").click()
        page.get_by_role("link", name="Label clip 2").click()
        assert buffer.keyframes == before
        steer(opened, opened.camera(None), paused=True)
    expect(page.locator("#score")).to_contain_text("Scores stay on clip 1")
    (run / "clips" / "1" / "1" / "labels.json").unlink()
    expect(page.locator(".chip")).to_have_text("suggested")

    boxes, area = page.locator(".canvas .box"), page.locator(".canvas image").bounding_box()
    suggested = boxes.count()
    page.mouse.move(area["x"] + 0.5 * area["width"], area["y"] + 0.05 * area["height"])
    page.mouse.down()
    page.mouse.move(area["x"] + 0.75 * area["width"], area["y"] + 0.25 * area["height"])
    page.mouse.up()
    for key in "n", "Delete":
        page.keyboard.press(key)
    expect(boxes).to_have_count(suggested + 1)
    for confirmed in 1, 2, 3:
        expect(page.locator(".chip")).to_have_text(re.compile("^(suggested|changed)"))
        expect(page.get_by_role("button", name="Confirm", exact=True)).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"{confirmed} of")).to_be_visible()

    labels = json.loads((run / "clips" / "1" / "2" / "labels.json").read_text())
    assert [image["id"] for image in labels["images"]] == [0, 1, 2]
    assert labels["annotations"][suggested]["bbox"] == pytest.approx([192, 14.4, 96, 57.6], abs=1.5)
    # All but the drawn box are the base's own, so it can't reach 100 and must come close.
    expect(page.locator("#score")).to_contain_text(re.compile(r"on the base's [5-9]\d.*too few frames"))
    folder = run / "clips" / "1" / "2"
    scored = call("eval", folder / "clip.mjpg", "--labels", folder / "labels.json", "--run", run, "--tier", "fast")
    expect(page.locator("#score .headline")).to_have_text(scored.split()[1])

    assert "erased" in call("erase", "--clips", "--run", run)
    expect(page.get_by_text("There is no such clip")).to_be_visible()
    wait_for(lambda: not any(folder.parent.iterdir()))


def test_a_zone_is_drawn_and_its_events_come_with_snapshots_and_counts(page):
    page.get_by_role("link", name="Events and zones").click()
    page.get_by_role("button", name="Draw a zone").click()
    expect(page.locator("#areas image")).to_have_attribute("href", re.compile("^data:"))
    area = page.locator("#areas image").bounding_box()
    for x, y in (0.05, 0.05), (0.95, 0.05), (0.95, 0.95), (0.05, 0.95):
        page.mouse.click(area["x"] + x * area["width"], area["y"] + y * area["height"])
    page.get_by_label("Name").fill(NAME)
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Event").select_option("entered")
    expect(page.locator(".event").first).to_contain_text(f"person entered {NAME}")
    expect(page.locator(".event img").first).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator("#counts .bar").first).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#areas .entry")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_truth_is_told_through_a_freeze_a_restart_and_a_cameras_troubles(page, watch):
    run, second_port = watch.run, free_port()

    def second(path):
        return json.loads(fetch(run, second_port, path)[1])

    with ExitStack() as stack:
        stack.enter_context(running([*COMMAND, "dashboard", "--run", run, "--dashboard", second_port]))
        wait_for(lambda: is_listening(second_port))
        assert wait_for(lambda: second("api/run")["state"])["mode"] == "watching"
        assert wait_for(lambda: second("api/cameras/1/live").get("served"))["result"]["version"] == 1
        watch.kill("learner")
        wait_for(lambda: "learner has died, and is being restarted" in second("health")["problems"])

        expect(page.get_by_text("● up")).to_be_visible()
        os.killpg(watch.process.pid, signal.SIGSTOP)
        expect(page.locator("#banner")).to_contain_text("doesn't answer")
        assert fetch(run, second_port, "health")[0] == 503
        watch.close()
        wait_for(lambda: (second("api/run")["state"] or {}).get("mode") == "stopped")

    with http_camera(needs_login=False) as camera:
        camera.jpeg = compress(SimulatedCamera(7).frame(0).image)
        watch.start(f"{camera.url}/snapshot")
        expect(page.locator("#fallback")).to_contain_text("the base serves, because v1 doesn't know the view")
        expect(page.locator("#banner")).to_be_hidden()
        expect(page.locator("#live .view").nth(1)).to_contain_text("the base serves")
        assert "the base as fast, because v1 doesn't know the view" in call("status", "--run", run)

        next((run / "models").rglob("000001.safetensors")).write_bytes(b"rubbish")
        watch.kill("camera-1")
        expect(page.locator("#fallback")).to_contain_text("the base serves, because v1 is damaged")
        assert "the base as fast, because v1 is damaged" in call("status", "--run", run)
        expect(page.locator("#live .box").first).to_be_visible()

    expect(page.locator("#state")).to_contain_text("● down")
    expect(page.locator("#live")).to_contain_text("No frames are coming")
    expect(page.locator("#live .box")).to_have_count(0)
