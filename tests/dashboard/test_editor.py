"""Labelling in real Chromium: no edit is lost, and nothing is confirmed unseen."""

import pytest
from playwright.sync_api import expect

from sightloop.dashboard import labelling
from sightloop.owner.labelling import read_frames
from sightloop.storage.clips import Clip, clips
from sightloop.stream.simulated import SIZE
from testbed.fakes import found
from testbed.processes import wait_for

OUTER, INNER = (100, 100, 220, 220), (140, 140, 170, 190)


@pytest.fixture
def stored(run, camera):
    """Reads the clip's frames. None is confirmed, and each has a suggested box inside another."""
    (clip,) = clips(run, camera)
    clip.labels.unlink()
    for index in range(clip.frames):
        clip.suggest(index, found(INNER, OUTER))
    return lambda: read_frames(run, clip)


@pytest.fixture
def open_editor(open_page, address, stored):
    def open_tab(is_phone=False):
        page = open_page(f"{address}#/camera/1/label/1", is_phone)
        expect(confirm_button(page)).to_be_enabled()
        return page

    return open_tab


def confirm_button(page):
    return page.get_by_role("button", name="Confirm", exact=True)


def boxes(page):
    return page.locator(".canvas .box")


def expect_state(page, words):
    expect(page.locator("#frame-state")).to_contain_text(words)


def on_screen(page, x, y):
    """From the picture's pixels."""
    area = page.locator(".canvas image").bounding_box()
    return area["x"] + x * area["width"] / SIZE[0], area["y"] + y * area["height"] / SIZE[1]


def drag(page, start, end, button="left"):
    start, end = on_screen(page, *start), on_screen(page, *end)
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=2)
    page.mouse.up(button=button)


def swipe(page, *fingers):
    """Each finger is its start and its end, on the screen."""
    session = page.context.new_cdp_session(page)
    for step in range(6):
        places = [(x + (to_x - x) * step / 5, y + (to_y - y) * step / 5) for (x, y), (to_x, to_y) in fingers]
        points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_edits_outlast_back_and_a_reload_even_before_they_are_saved(open_editor, stored, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    page = open_editor()
    drag(page, (10, 10), (60, 80))
    page.get_by_role("link", name="Back").click()
    expect(page.locator("#clips")).to_contain_text("0 of 6 frames confirmed, 1 changed")
    page.go_back()
    expect(boxes(page)).to_have_count(3)

    monkeypatch.setattr(labelling, "edit_frame", fail)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("n")
    expect_state(page, "not saved yet")
    page.reload()
    expect_state(page, "Frame 2")
    expect(boxes(page)).to_have_count(3)
    monkeypatch.undo()
    expect_state(page, "changed, to be confirmed")
    assert stored()[0].draft[2].box == pytest.approx((10, 10, 60, 80), abs=1)
    assert len(stored()[1].draft) == 3
    page.get_by_role("button", name="Revert").click()
    expect_state(page, "suggested")


def test_a_second_tab_sees_the_first_ones_edit_and_never_overwrites_it_unasked(open_editor, stored, hold):
    first, second = open_editor(), open_editor()
    first.keyboard.press("n")
    expect(boxes(second)).to_have_count(3)
    expect(second.locator("#notice")).to_contain_text("changed elsewhere")

    for choice, count in ("Show theirs", 4), ("Keep mine", 3):
        save = hold(labelling, "edit_frame")
        second.keyboard.press("s")
        second.keyboard.press("Delete")
        wait_for(save.is_waiting.is_set)
        first.keyboard.press("n")
        theirs = boxes(first).count()
        wait_for(lambda theirs=theirs: len(stored()[0].draft) == theirs)
        save.released.set()
        expect_state(second, "not saved: changed elsewhere")
        assert len(stored()[0].draft) == theirs
        second.get_by_role("button", name=choice).click()
        expect_state(second, "changed, to be confirmed")
        assert len(stored()[0].draft) == boxes(second).count() == count


def test_an_edit_during_a_slow_save_is_kept_and_the_frame_says_so(open_editor, stored, hold):
    page = open_editor()
    save = hold(labelling, "edit_frame")
    confirm_button(page).click()
    wait_for(save.is_waiting.is_set)
    page.keyboard.press("n")
    save.released.set()
    expect(page.locator("#frame-state")).to_have_text("Frame 11 of 6 confirmedchanged, to be confirmed")
    assert (len(stored()[0].confirmed), len(stored()[0].draft), boxes(page).count()) == (2, 3, 3)


def test_only_a_frame_that_has_been_shown_is_confirmed(open_editor, stored, hold):
    def confirmed():
        return [index for index, frame in enumerate(stored()) if frame.confirmed is not None]

    def wait_at_frame(number):
        expect_state(page, f"Frame {number}")
        expect(confirm_button(page)).to_be_enabled()

    page = open_editor()
    confirm_button(page).hover()
    for click_count in 1, 2:  # However slow the double click is.
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_at_frame(2)
    for _ in range(3):  # A key that stays down repeats.
        page.keyboard.down("Enter")
        wait_at_frame(3)
    page.keyboard.up("Enter")

    picture = hold(Clip, "jpeg", lambda _, index: index == 3)
    page.keyboard.press("Enter")
    expect_state(page, "Frame 4")
    page.keyboard.press("Enter")
    picture.released.set()
    wait_at_frame(4)
    assert confirmed() == [0, 1, 2]


def test_a_box_inside_another_is_picked_and_edits_are_undone_at_any_zoom(open_editor, stored):
    page = open_editor()
    expect(page.locator("#keys")).to_contain_text("Ctrl ZUndo")
    for box in INNER, OUTER, INNER:
        page.mouse.click(*on_screen(page, 155, 165))
        expect(page.locator(".chosen .box")).to_have_attribute("x", str(box[0]))

    width = page.locator(".canvas image").bounding_box()["width"]
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    wait_for(lambda: page.locator(".canvas image").bounding_box()["width"] > 2 * width)
    before = on_screen(page, 155, 165)
    drag(page, (155, 165), (175, 165), button="right")
    assert on_screen(page, 155, 165)[0] > before[0] + 50
    drag(page, (155, 165), (160, 155))
    page.keyboard.press("Delete")
    expect(boxes(page)).to_have_count(1)

    page.keyboard.press("Control+z")
    expect_state(page, "changed, to be confirmed")
    assert [each.box for each in stored()[0].draft] == [pytest.approx((145, 130, 175, 180), abs=0.5), OUTER]
    page.get_by_role("button", name="Undo").click()
    expect_state(page, "suggested")
    page.keyboard.press("Control+y")
    expect_state(page, "changed, to be confirmed")


def test_on_a_phone_a_finger_scrolls_unless_it_is_told_to_draw(open_editor, stored):
    page = open_editor(is_phone=True)
    page.get_by_role("button", name="Draw").tap()
    swipe(page, (on_screen(page, 20, 20), on_screen(page, 80, 120)))
    expect_state(page, "changed, to be confirmed")
    page.get_by_role("button", name="Draw").tap()
    expect(page.get_by_role("button", name="Draw")).to_have_attribute("aria-pressed", "false")
    drawn = stored()[0]
    assert drawn.draft[2].box == pytest.approx((20, 20, 80, 120), abs=2)

    x, y = on_screen(page, 155, 165)
    swipe(page, ((x - 20, y), (x - 60, y)), ((x + 20, y), (x + 60, y)))
    expect(page.get_by_role("button", name="Fit")).to_be_enabled()
    page.get_by_role("button", name="Fit").tap()
    expect(page.get_by_role("button", name="Fit")).to_be_disabled()
    swipe(page, ((x, y), (x, y - 150)))
    wait_for(lambda: page.evaluate("scrollY") > 50)
    expect_state(page, "changed, to be confirmed")
    assert (stored()[0], boxes(page).count()) == (drawn, 3)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
