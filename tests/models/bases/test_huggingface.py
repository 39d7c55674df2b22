"""The base, against transformers' own pipeline on tiny models saved as a user's folder would be."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch
import transformers

from sightloop.core.classes import class_members
from sightloop.core.errors import InputError
from sightloop.core.pictures import resize
from sightloop.core.types import Frame
from sightloop.models.bases import hub
from sightloop.models.bases.base import open_base
from sightloop.models.bases.huggingface_network import build_network
from sightloop.models.compute import CPU
from sightloop.stream.simulated import SimulatedCamera
from tests.tiny import d_fine, detr, rt_detr, save_huggingface


@pytest.fixture(scope="module", params=[detr, rt_detr, d_fine])
def saved(request, tmp_path_factory):
    return save_huggingface(request.param, tmp_path_factory.mktemp("model"))


def slack(model):
    """D-FINE refines its boxes through several softmaxes, and untrained it magnifies rounding."""
    return 2 if model.config.model_type == "d_fine" else 1


def test_scores_match_transformers(saved, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder, model, processor = saved
    image = resize(SimulatedCamera().frame(0).image, (128, 96))
    with torch.no_grad():
        logits = model(**processor(images=image, return_tensors="pt")).logits[0]
    softmax = logits.shape[1] == 5
    vehicle = logits.softmax(1)[:, 1:3].sum(1) if softmax else logits.sigmoid()[:, 1:3].amax(1)

    found = open_base(str(folder)).detector(["person", "vehicle"], 1, CPU).detect(Frame(image, (1280, 960)))

    assert np.sort(found.scores[found.classes == 1]) == pytest.approx(np.sort(vehicle), abs=0.02 * slack(model))
    assert 128 < found.boxes.max() <= 1280


def test_a_padding_processor_and_fixed_anchors_give_transformers_own_boxes(tmp_path):
    def family():
        config, _ = rt_detr()
        config.anchor_image_size = [96, 128]
        sizes = {"size": {"max_height": 96, "max_width": 128}, "pad_size": {"height": 96, "width": 128}}
        return config, transformers.RTDetrImageProcessor(do_pad=True, **sizes)

    folder, model, processor = save_huggingface(family, tmp_path)
    image = resize(SimulatedCamera().frame(0).image, (128, 72))
    network, _ = build_network(folder, Fraction(16, 9), 1)
    larger, larger_size = build_network(folder, Fraction(16, 9), 1.5)
    with torch.no_grad():
        expected = model(**processor(images=image, return_tensors="pt")).pred_boxes[0] * torch.tensor([128, 96] * 2)
        _, placed = network(torch.tensor(image).permute(2, 0, 1)[None].float())
        assert larger(torch.zeros(1, 3, *larger_size[::-1]))[1].isfinite().all()
    assert torch.allclose((placed[0] * torch.tensor([128, 72] * 2)).sort(0).values, expected.sort(0).values, atol=0.1)


def test_classes_go_by_name():
    assert class_members(["person", "car", "n/a", "truck"], ["vehicle", "person"]) == [[1, 3], [0]]
    with pytest.raises(InputError, match=r"no class 'persn'\. Did you mean 'person'\? It knows: car, person, vehicle"):
        class_members(["person", "car"], ["persn"])


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a Hugging Face detector"):
        hub.locate(str(tmp_path))


def test_openvino_reports_to_nobody(tmp_path):
    script = "import sightloop.models.runtimes.openvino, openvino.tools.ovc.telemetry_utils as utils\n"
    script += "print(utils.tm.__name__)"
    done = subprocess.run([sys.executable, "-c", script], env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout.strip().endswith("telemetry_stub")
    assert not list(tmp_path.iterdir())
