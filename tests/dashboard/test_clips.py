"""Recording, labelling and erasing held-out clips."""

import os

import numpy as np
import pytest

from sightloop.core.pictures import compress
from sightloop.core.types import Frame
from sightloop.evaluation.clips import OFFERED, Sampler, choose_pictures
from sightloop.owner.clips import ClipRecorder
from sightloop.owner.steering import erase_pictures
from sightloop.storage.clips import ENOUGH_FRAMES, ask_for_clip, clips, delete_leftovers, write_clip_frames
from tests.dashboard.conftest import CAMERA

CLIPS = f"{CAMERA}/clips"
BOX = {"box": [1, 2, 20, 30], "class_id": 0, "ignore": False}
GREY = np.full((48, 64, 3), 128, np.uint8)


def add_clip(run, camera, frames):
    with run.transaction():
        clip = ask_for_clip(run, camera, 30)
        write_clip_frames(run, clip, [compress(GREY)] * frames, compress(GREY))
    return clip.id


def edit(api, frame, action="confirm", boxes=(BOX,), replaces="", revision="first"):
    change = {"action": action, "boxes": list(boxes), "replaces": replaces, "revision": revision}
    return api.post(f"{CLIPS}/{frame}", json=change)


def test_an_edit_must_name_the_one_that_it_replaces(api):
    assert edit(api, "1/0").json()["confirmed"] == [BOX]
    assert edit(api, "1/0").is_success  # Sent again, since its answer was lost.
    assert edit(api, "1/0", boxes=[], revision="other tab").status_code == 409
    assert api.get(f"{CLIPS}/1").json()["frames"][0]["confirmed"] == [BOX]
    assert edit(api, "1/0", boxes=[], replaces="first", revision="other tab").json()["confirmed"] == []


def test_a_draft_changes_no_label_and_unconfirming_keeps_the_boxes(api, run, camera):
    labels = clips(run, camera)[0].labels
    before = labels.read_bytes()
    confirmed = edit(api, "1/0", "draft").json()["confirmed"]
    assert (api.get(CLIPS).json()["clips"][0]["drafts"], labels.read_bytes()) == (1, before)
    assert edit(api, "1/0", "draft", confirmed, "first", "second").json()["draft"] is None
    frame = edit(api, "1/0", "unconfirm", [BOX], "second", "third").json()
    assert (frame["confirmed"], frame["draft"]) == (None, [BOX])


def test_a_labelled_clip_stays_and_keeps_the_scores_until_a_new_one_has_enough_frames(api, run, camera):
    newer = add_clip(run, camera, 36)
    for index in range(ENOUGH_FRAMES):
        assert api.get(CLIPS).json()["scored"] == 1
        edit(api, f"{newer}/{index}")
    listing = api.get(CLIPS).json()
    assert listing["scored"] == newer
    assert [(each["id"], each["confirmed"]) for each in listing["clips"]] == [(newer, ENOUGH_FRAMES), (1, 6)]


@pytest.mark.parametrize("how", ["cancelled", "erased"])
def test_a_recording_that_is_called_off_at_the_last_moment_stores_nothing(api, run, camera, how):
    api.post(CLIPS, json={"seconds": 5})
    assert api.post(CLIPS, json={"seconds": 9}).status_code == 409
    recorder, clip = ClipRecorder(), clips(run, camera)[0]
    recorder.set_clip(clip)
    if how == "cancelled":
        assert api.post(f"{CLIPS}/{clip.id}/cancel", json={}).is_success
    else:
        erase_pictures(run, camera, clips=True)
    frames = (Frame(GREY, (64, 48), time=second) for second in range(20))
    assert any(recorder.sample(run, frame) for frame in frames)
    assert (api.get(CLIPS).json()["recording"], clip.folder.exists()) == (None, False)
    assert api.post(f"{CLIPS}/1/cancel", json={}).status_code == {"cancelled": 409, "erased": 404}[how]


def test_erasing_outruns_the_scorer_and_the_next_clip_inherits_nothing(api, run, camera, monkeypatch):
    (old,), remove_folder = clips(run, camera), os.rmdir

    def remove_after_the_scorer_has_written(path, **options):
        (old.folder / "7.suggested").touch()
        remove_folder(path, **options)

    edit(api, "1/0", "draft")
    with monkeypatch.context() as patch:
        patch.setattr(os, "rmdir", remove_after_the_scorer_has_written)
        assert erase_pictures(run, camera, clips=True)
    assert [path.name for path in old.folder.iterdir()] == ["7.suggested"]
    delete_leftovers(run, camera)
    assert not old.folder.exists()

    newer = add_clip(run, camera, 6)
    assert edit(api, "1/1").status_code == 404
    untouched = {"suggested": None, "confirmed": None, "draft": None, "revision": ""}
    assert api.get(f"{CLIPS}/{newer}").json()["frames"] == [untouched] * 6


@pytest.mark.parametrize("count", [1, 37, 100, 240])
def test_the_offered_frames_are_spread_over_the_whole_clip(count):
    sampler, random = Sampler(), np.random.default_rng(0)
    for index in range(count):
        image = GREY.copy()
        image[:16, :16] = index
        if index < count / 5:  # All that happens is at the start.
            image[16:] = random.integers(0, 256, image[16:].shape)
        sampler.add(Frame(image, (64, 48)))
    chosen = [sampler.jpegs.index(jpeg) for jpeg in choose_pictures(sampler)[0]]
    assert len(chosen) == min(count, OFFERED)
    assert np.diff([0, *chosen, count]).max() <= 1.5 * count / OFFERED + 1
