"""The overview and a camera's page, in real Chromium."""

import re

from playwright.sync_api import expect

from sightloop.core.pictures import compress
from sightloop.core.verdict import Outcome, TrialScores, Verdict
from sightloop.owner.steering import erase_pictures
from sightloop.service.messages import AnnotatedFrame, CameraState, Snapshot
from sightloop.serving.results import Detection, Result
from sightloop.storage.controls import read_corrections
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.stream.simulated import SIZE, SimulatedCamera
from testbed.processes import wait_for
from tests.dashboard.conftest import TOKEN

PICTURE = compress(SimulatedCamera().frame(0).image)
LONG_NAME = "north_gate_of_the_loading_dock_" * 2


def snapshot(*boxes):
    detections = [Detection("person", 0.9, box, track=123) for box in boxes]
    return Snapshot(AnnotatedFrame(PICTURE, Result("yard", 0, 0.0, "specialist", 1, SIZE, detections, [])), None)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_without_the_token_a_page_says_what_to_do_and_takes_it(open_page, address):
    page = open_page(address.partition("?")[0])
    expect(page.get_by_text("Open the address that sightloop printed")).to_be_visible()
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("yard")
    page.reload()
    expect(page.locator("h1")).to_have_text("yard")


def test_the_page_says_when_nothing_answers_and_then_recovers_wholly(open_page, address, service, hold):
    service.now.mode, watching = "stopped", service.now.cameras.pop(1)
    page = open_page(address)
    expect(page.locator("#state")).to_contain_text("not watched")

    # The page's clock is moved by hand, so how long it takes to notice doesn't depend on this machine.
    page.clock.install()
    page.reload()
    expect(page.locator(".headline")).to_have_text("97.7")
    freeze = hold(service, "state")
    wait_for(freeze.is_waiting.is_set)
    page.clock.fast_forward(2900)
    assert "doesn't answer" in page.locator("#banner").inner_text()
    assert page.locator("#state").is_hidden()

    service.now.mode, service.now.cameras[1] = "watching", watching
    service.snapshots[1] = snapshot((10, 50, 30, 90))
    freeze.released.set()
    expect(page.locator("#banner")).to_be_hidden()
    expect(page.get_by_text("● up")).to_be_visible()
    expect(page.locator("#live .box")).to_be_visible()
    expect(page.locator("#accuracy")).to_contain_text("v1 answers the frames")

    service.now = None  # Only the supervisor is frozen.
    expect(page.locator("#banner")).to_contain_text("doesn't answer")
    expect(page.locator("#live .box")).to_be_hidden()


def test_an_overview_of_32_cameras_fits_and_shows_which_need_attention(open_page, address, service, run):
    for number in range(2, 33):
        camera = run.register(f"{number}_{LONG_NAME}", None)
        History(run, camera).begin()
        service.now.cameras[camera.id] = CameraState("up", serving="base")
    service.snapshots = dict.fromkeys(range(1, 33), snapshot((10, 50, 30, 90)))
    del service.now.cameras[2], service.snapshots[2]

    page = open_page(address)
    tiles = page.locator(".tile")
    expect(tiles.nth(0).locator(".box")).to_be_visible()
    expect(tiles.nth(1)).to_contain_text("not watched")
    service.now.cameras[1].link = "down: no video arrives"
    service.snapshots[1] = Snapshot(None, None, last_picture=PICTURE)
    expect(page.locator("#summary")).to_have_text("30 up · 1 needing attention · 1 not watched here")
    expect(tiles.nth(0).locator(".box")).to_have_count(0)
    assert tiles.last.locator("image").get_attribute("href") is None  # It is out of sight.
    for width, screens in (1200, 2), (360, 6):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollHeight") < screens * 900
        assert fits(page)

    page.get_by_label("Only those that need attention").check()
    expect(page.locator(".tile:visible")).to_have_text([re.compile("yard.*down")])
    page.get_by_label("Only those that need attention").uncheck()
    page.get_by_label("Find a camera").fill("17_N")
    page.locator(".tile:visible").click()
    expect(page.locator("h1")).to_have_text(f"17_{LONG_NAME}")
    assert fits(page)


def test_versions_fit_follow_the_keyboard_and_lead_the_headline(open_page, address, run, camera):
    for number in range(10, 22):
        verdict = Verdict(Outcome.REFUSED, number, trials=(TrialScores(number, (50, 60, 70)),))
        RoundLog(run, camera).add_imported(number, "specialist", verdict)
    page = open_page(address)
    versions, accuracy = page.locator("#versions"), page.locator("#accuracy")
    newest = versions.locator("[data-version='21']")
    expect(newest).to_contain_text(re.compile(r"20\d\d.*50\.0Refused: it did no better than the base\.deleted"))
    expect(versions.locator("[data-version='1']")).to_contain_text(re.compile("97.7.*serving"))
    expect(accuracy).to_contain_text(
        re.compile(r"97\.7\+45\.5 on the base's 52\.2.*fast: the cheapest.*best: the most")
    )

    page.get_by_role("button", name="Show all 15").click()
    page.get_by_role("button", name="Serve this").press("Enter")
    expect(accuracy).to_contain_text("…being measuredv2 answers")
    expect(versions.locator("[data-version='2'] .action")).to_be_focused()
    versions.locator("[data-version='0'] button").click()
    expect(accuracy).to_contain_text(re.compile(r"52\.2likely [^+]*The base answers"))
    page.get_by_role("button", name="Pin the base").press("Enter")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()

    scrolls = "all => all.some(each => each.clientHeight && each.scrollHeight > each.clientHeight + 1)"
    for width in 1200, 360:
        page.set_viewport_size({"width": width, "height": 740})
        assert not page.locator("#versions, #versions *").evaluate_all(scrolls)
        assert fits(page)


def test_labels_at_the_edge_stay_in_the_picture(open_page, address, service):
    width, height = SIZE
    service.snapshots[1] = snapshot((width - 8, 0, width, 40), (-5, -5, 10, 30), (200, height - 5, 220, height))
    page = open_page(address)
    expect(page.locator("#live .tag")).to_have_count(3)
    corners = "tags => tags.map(tag => tag.getBBox()).map(at => [at.x, at.y, at.x + at.width, at.y + at.height])"
    areas = page.locator("#live .tag").evaluate_all(corners)
    assert len(areas) == 3
    assert all(left >= 0 and top >= 0 and right <= width and bottom <= height for left, top, right, bottom in areas)


def test_a_correction_is_undone_after_its_pictures_have_gone_and_a_recording_cancelled(open_page, address, run, camera):
    page = open_page(address)
    expect(page.locator(".tracklet").first).to_be_visible()
    erase_pictures(run, camera, clips=False)
    expect(page.locator(".tracklet")).to_have_count(0)
    page.locator("#corrections").get_by_role("button", name="Undo").click()
    expect(page.locator("#corrections")).to_be_hidden()
    assert not read_corrections(run, camera).rejections

    page.get_by_role("button", name="Record another").click()
    expect(page.locator("#clips")).to_contain_text(re.compile("6 of 6 frames confirmed.*recording 120 seconds"))
    page.get_by_role("button", name="Cancel the recording").click()
    expect(page.get_by_role("button", name="Record another")).to_be_visible()
