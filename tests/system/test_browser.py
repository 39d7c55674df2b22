"""The dashboard of a real `watch`, in real Chromium."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from sightloop.owner.steering import steer
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Run
from testbed.processes import COMMAND, free_port, is_listening, running, wait_for
from tests.conftest import FORMATS

NAME = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    run, port = shutil.copytree(FORMATS / "2", tmp_path_factory.mktemp("browser") / "run"), free_port()
    with Run(run) as opened:
        opened.db.execute("UPDATE cameras SET name = ?", (NAME,))
        steer(opened, opened.camera(None), paused=True)
    with running(
        [*COMMAND, "watch", "simulated:0", "--run", run, "--dashboard", port, "--tier", "fast"],
        stderr=subprocess.DEVNULL,
    ):
        wait_for(lambda: is_listening(port), 60)
        yield run, f"http://127.0.0.1:{port}/"


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@pytest.fixture
def page(browser, watched):
    page, troubles = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on("request", lambda request: request.url.startswith((watched[1], "data:")) or troubles.append(request.url))
    page.goto(watched[1])
    yield page
    page.close()
    assert not troubles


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
    expect(page.locator("#curve")).to_contain_text("Held-out AP50")
    expect(page.locator("#curve")).to_contain_text("v1 as fast, which answers the frames")
    expect(page.locator("#progress")).to_have_text("paused, because you paused it")
    swaps, older = page.locator("#curve .swap").count(), page.locator(".version", has_text="Roll back").first
    expect(page.locator("#versions")).to_contain_text("v2 refused")
    older.get_by_role("button").click()
    expect(page.locator("#live .view").nth(1)).to_contain_text("the base serves")
    page.get_by_role("button", name="Serve this").click()
    expect(page.locator("#live .view").nth(1)).to_contain_text("specialist v1")
    expect(page.locator("#curve .swap")).to_have_count(swaps + 2)
    page.get_by_role("button", name="Pin v1").click()
    expect(page.get_by_text("serving, pinned")).to_be_visible()


def test_one_click_rejects_a_tracklet(page, watched):
    def rejections():
        with Run(watched[0]) as run:
            return run.db.execute("SELECT count(*) FROM rejections").fetchone()[0]

    before = rejections()
    page.get_by_role("button", name="That isn't a person").first.click()
    wait_for(lambda: page.wait_for_timeout(50) or rejections() == before + 1, 30)


def test_a_clip_is_recorded_kept_out_labelled_and_scored(page, watched):
    run = watched[0]
    assert page.request.post(f"{watched[1]}api/cameras/1/clip", data={"seconds": 5}).ok
    expect(page.get_by_text("recording 5 seconds")).to_be_visible()
    with Run(run) as opened:
        buffer = ReplayBuffer(opened, opened.camera(None))
        before = buffer.keyframes
        page.get_by_role("button", name="Resume learning").click()
        page.get_by_role("link", name="Label: 0 of").click()
        assert buffer.keyframes == before
        steer(opened, opened.camera(None), paused=True)
    expect(page.get_by_text("biases the score")).to_be_visible()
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
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"{confirmed} of")).to_be_visible()

    labels = json.loads((run / "clips" / "1" / "2" / "labels.json").read_text())
    assert [image["id"] for image in labels["images"]] == [0, 1, 2]
    assert labels["annotations"][suggested]["bbox"] == pytest.approx([192, 14.4, 96, 57.6], abs=1.5)
    # All but the drawn box are the base's own, so it can't reach 100 and must come close.
    expect(page.locator("#score")).to_have_text(re.compile(r"base [5-9]\d(\.\d)? \(\d.*now"))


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
    expect(page.locator("#areas .version")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
