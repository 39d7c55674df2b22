"""What an owner does with a run from the command line."""

import json
import shutil

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from pycocotools.coco import COCO
from typer.testing import CliRunner

import sightloop
from sightloop.cli.main import app
from sightloop.core.boxes import as_boxes, iou
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.errors import InputError
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome, Verdict
from sightloop.evaluation.labels import read_labels
from sightloop.models.runtimes.openvino_import import ov
from sightloop.storage.buffer import ReplayBuffer, expire
from sightloop.storage.history import History
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SIZE, SimulatedCamera
from tests import tiny


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def state(run):
    camera = json.loads(call("status", "--run", run, "--json"))["cameras"][0]
    return camera["history"][-1]["version"], camera["pinned"], camera["paused"]


def test_roll_back_pin_and_pause(taught):
    listed = json.loads(call("versions", "--run", taught, "--json"))["versions"]
    assert [(each["number"], each["serving"], each["verdict"][:10]) for each in listed] == [
        (2, False, "v2 refused"),
        (1, True, "v1 promote"),
    ]
    newest = 1
    for command, expected in [
        (["rollback"], (0, False, None)),
        (["pin", newest], (newest, True, None)),
        (["pause"], (newest, True, "you paused it")),
        (["unpin"], (newest, False, "you paused it")),
        (["resume"], (newest, False, None)),
    ]:
        call(*command, "--run", taught)
        assert state(taught) == expected
    with pytest.raises(InputError, match="v99 isn't stored"):
        call("pin", 99, "--run", taught)
    assert state(taught) == (newest, False, None)


@pytest.mark.parametrize("how", ["erase", "expire"])
def test_pictures_that_go_leave_no_bytes_behind(taught, how):
    with Run(taught) as run:
        buffer = ReplayBuffer(run, run.camera(None))
        piece = buffer.read(buffer.entries())[0].examples[0].jpeg[3000:3100]
        assert piece in (taught / "records.sqlite").read_bytes()
        run.db.execute("DELETE FROM ages")
        expire(run, days=30)
        assert buffer.entries()
        if how == "expire":
            run.db.execute("UPDATE ages SET stored = stored - 31 * 86400")
            expire(run, days=30)
        else:
            call("erase", "--run", taught)
        assert not buffer.entries()
        assert not any(piece in path.read_bytes() for path in taught.glob("records*"))
    assert list(taught.rglob("labels.json"))
    assert state(taught)[0] > 0


def test_a_recording_that_is_held_out_is_never_learned(taught, clips):
    call("clip", clips / "heldout.mp4", "--run", taught)
    before = json.loads(call("status", "--run", taught, "--json"))["cameras"][0]["keyframes"]
    assert sightloop.replay(shutil.copy(clips / "heldout.mp4", taught.parent / "copy.mp4"), taught).keyframes == before
    assert list(sightloop.watch(clips / "heldout.mp4", taught, tier="fast"))
    assert json.loads(call("status", "--run", taught, "--json"))["cameras"][0]["keyframes"] == before


def test_a_recording_that_was_watched_cannot_be_held_out(taught, clips):
    assert list(sightloop.watch(clips / "heldout.mp4", taught, tier="fast", effort=0.01))
    with pytest.raises(InputError, match="already learned"):
        call("clip", clips / "heldout.mp4", "--run", taught)


def test_plain_onnxruntime_finds_what_we_do(taught, tmp_path):
    assert "onnxruntime gives" in call("export", "onnx", "--version", 2, "--run", taught, "--output", tmp_path / "out")
    about = json.loads((tmp_path / "out" / "model.json").read_text())
    session, agreed = onnxruntime.InferenceSession(tmp_path / "out" / "model.onnx"), []
    for index in range(0, 400, 40):
        image = SimulatedCamera().frame(index).image
        boxes, scores, _ = session.run(None, {"image": cv2.resize(image, (about["width"], about["height"]))})
        ours = sightloop.load(taught, tier="candidate").detect(image)
        agreed += (
            iou(as_boxes(each.box for each in ours), boxes[scores > 0.4] * (SIZE * 2)).max(axis=1) > 0.85
        ).tolist()
        assert (scores > 0.6).sum() <= len(ours)
    assert len(agreed) > 20
    assert np.mean(agreed) > 0.95
    background = cv2.imread(tmp_path / "out" / "background.jpg", cv2.IMREAD_COLOR_RGB)
    inputs = {"image": cv2.resize(image, (about["width"], about["height"])), "background": background}
    compiled = ov.compile_model(tmp_path / "out" / "two-inputs.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert compiled(inputs)["scores"][:3] == pytest.approx(scores[:3], abs=0.05)
    assert b"sightloop/" not in (tmp_path / "out" / "model.onnx").read_bytes()


def test_mined_labels_are_a_coco_data_set(taught, tmp_path):
    call("export", "labels", "--run", taught, "--output", tmp_path / "out")
    coco = COCO(tmp_path / "out" / "labels.json")
    assert len(coco.getAnnIds(iscrowd=False)) > 10
    assert {cv2.imread(tmp_path / "out" / each["file_name"]).shape for each in coco.imgs.values()} == {(288, 384, 3)}
    with pytest.raises(InputError, match="isn't empty"):
        call("export", "labels", "--run", taught, "--output", tmp_path / "out")


@pytest.mark.parametrize("family", ["transformers", "torchvision"])
def test_a_fine_tuned_base_loads_in_its_own_library(run, camera, tmp_path, family):
    if family == "transformers":
        base, name, size = (
            tiny.save_huggingface(tiny.detr, tmp_path / "base")[0],
            "model.class_labels_classifier.bias",
            5,
        )
    else:
        base, name, size = tmp_path / "base.pth", "roi_heads.box_predictor.cls_score.bias", 3
        network = tiny.save_faster_rcnn(base)
    settings = {"base": str(base), "classes": ["person"], "zoom": 2 / 3}
    ModelStore(run, camera).save(1, Checkpoint("finetune", {name: np.full(size, 7, np.float32)}, settings))
    History(run, camera).record(Deployment(TierPolicy(1)), Verdict(Outcome.CHOSEN, 1))
    call("export", "finetuned", "--run", run.folder, "--output", tmp_path / "out")
    if family == "transformers":
        bias = transformers.AutoModelForObjectDetection.from_pretrained(tmp_path / "out").class_labels_classifier.bias
        shorter = transformers.AutoImageProcessor.from_pretrained(tmp_path / "out").size["shortest_edge"]
    else:
        saved = torch.load(tmp_path / "out" / "model.pth")
        network.load_state_dict(saved["model"])
        bias, shorter = network.roi_heads.box_predictor.cls_score.bias, saved["options"]["min_size"]
    assert (bias.tolist(), shorter) == ([7] * size, 64)


def test_detect_writes_tracks_that_last(taught, clips, tmp_path):
    outputs = "--output", tmp_path / "out.json", "--tracks", tmp_path / "tracks.txt"
    call("detect", clips / "adapt.mp4", "--run", taught, "--tier", "fast", *outputs)
    rows = np.loadtxt(tmp_path / "tracks.txt", delimiter=",")
    assert (rows[:, 0].min(), rows[:, 0].max()) == (1, 110)
    assert set(rows[:, 9]) == {1}
    assert np.bincount(rows[:, 1].astype(int)).max() > 50
    assert sum(map(len, read_labels(tmp_path / "tracks.txt", ["person"]).regions.values())) == len(rows)
