"""Faster R-CNN and YuNet as bases."""

import hashlib

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.models import detection

from sightloop.adapter.training.stills import Stills
from sightloop.core.errors import InputError
from sightloop.core.precision import average_precision
from sightloop.models.bases.base import load_base, open_base
from sightloop.stream.simulated import SimulatedCamera
from tests import tiny

FRAME = SimulatedCamera().frame(0)


def test_a_faster_rcnn_from_a_file_scores_as_torchvision_does(tmp_path):
    network = tiny.save_faster_rcnn(tmp_path / "own.pth", ("Person", "car"))
    with torch.no_grad():
        (expected,) = network([torch.tensor(FRAME.image).permute(2, 0, 1) / 255])
    found = load_base(str(tmp_path / "own.pth"), ["car"]).published.detect(FRAME)
    assert found.scores.max() == pytest.approx(float(expected["scores"][expected["labels"] == 2].max()), abs=0.03)
    assert 128 < found.boxes.max() <= 384


@pytest.mark.parametrize("name", ["resnet50_fpn", "resnet50_fpn_v2", "mobilenet_v3_large_fpn"])
def test_each_of_torchvisions_architectures_is_told_from_a_bare_state_dict(name, tmp_path):
    state = getattr(detection, f"fasterrcnn_{name}")(weights_backbone=None).state_dict()
    torch.save(state, tmp_path / "model.pt")
    base = open_base(str(tmp_path / "model.pt"))
    assert base.labels[1] == "person"
    assert all(value.equal(state[key]) for key, value in base.network(1).state_dict().items())


def test_published_weights_keep_their_settings_by_name_as_a_file_and_when_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    weights = detection.FasterRCNN_MobileNet_V3_Large_320_FPN_Weights.COCO_V1
    (cached := tmp_path / "hub" / "checkpoints" / weights.url.split("/")[-1]).parent.mkdir(parents=True)
    torch.save(detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None).state_dict(), cached)
    assert open_base(str(weights)).input_size((640, 480)) == (426, 320)
    monkeypatch.setattr(weights.value, "url", f"model-{hashlib.sha256(cached.read_bytes()).hexdigest()[:8]}.pth")
    from_file = open_base(str(cached))
    assert from_file.input_size((640, 480)) == (426, 320)
    from_file.save(tmp_path, 1, {})
    assert open_base(str(tmp_path / "model.pth")).network(1).rpn.post_nms_top_n() == 150


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("FasterRCNN_Nothing", None, "It has: FasterRCNN_MobileNet"),
        ("missing.pth", None, "no such file"),
        ("bad.pth", b"rubbish", "not a Faster R-CNN's state dict"),
        ("bad.onnx", b"rubbish", "not an ONNX model"),
        ("unnamed.pth", {"roi_heads.box_predictor.cls_score.bias": torch.zeros(2)}, "must name its 1 classes"),
        ("part.pth", {"roi_heads.box_predictor.cls_score.bias": torch.zeros(91)}, "doesn't fit"),
    ],
)
def test_a_wrong_base_is_explained(name, content, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / name).write_bytes(content) if isinstance(content, bytes) else torch.save(content, name)
    with pytest.raises(InputError, match=message):
        open_base(name)


def test_both_of_yunets_looks_find_real_faces(yunet, shared):
    stills, base = Stills(shared / "stills" / "wider-face" / "val.json", ["face"]), load_base(str(yunet), ["face"])
    large = [at for at in range(len(stills)) if len(stills.regions(at)) < 6]
    for look in base.published, base.second_look:
        found = [look.detect(stills.frame(at)) for at in large]
        assert average_precision(list(map(stills.regions, large)), found, 1).ap50[0] > 60


def test_source_images_are_checked_before_they_are_needed(tmp_path):
    stills = Stills(tiny.save_stills(tmp_path, SimulatedCamera(), [0]), ["person"])
    with pytest.raises(InputError, match="labels no vehicle"):
        Stills(tmp_path / "stills.json", ["person", "vehicle"]).check()
    turned = Image.Exif()
    turned[274] = 6
    Image.fromarray(np.rot90(FRAME.image)).save(tmp_path / "0.jpg", exif=turned)
    stills.check()
    assert np.abs(stills.frame(0).image.astype(int) - FRAME.image).mean() < 9
    Image.new("L", (20, 10)).save(tmp_path / "0.jpg")
    with pytest.raises(InputError, match=r"gives 0\.jpg as 384×288, but upright it is 20×10"):
        stills.check()
    (tmp_path / "0.jpg").unlink()
    with pytest.raises(InputError, match=r"can't read .*0\.jpg, which .* lists: No such file"):
        stills.check()
