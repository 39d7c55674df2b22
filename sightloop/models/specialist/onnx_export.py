"""The specialist as one ONNX file, with its background and its post-processing inside."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

from sightloop.core.pictures import resize
from sightloop.core.types import Checkpoint
from sightloop.models.specialist.detector import AGREEING, LOWEST_LOGIT, MOST_CELLS, SAME_OBJECT, STRIDE
from sightloop.models.specialist.network import network_of

_MOST_BOXES = 300
_PASSES = 8
"""Of suppression by matrix products. Each settles one more link in a chain of boxes that overlap."""


class _Whole(torch.nn.Module):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network = network_of(checkpoint)

    def forward(self, image: torch.Tensor, background: torch.Tensor) -> tuple[torch.Tensor, ...]:
        logits, reaches = self.network(*(each[None].float().permute(0, 3, 1, 2) for each in (image, background)))
        (height, width, _), (_, _, rows, columns) = image.shape, logits.shape
        best, cells = logits.flatten().topk(min(MOST_CELLS, logits.numel()))
        classes, cells = cells // (rows * columns), cells % (rows * columns)
        points = (torch.stack([cells % columns, cells // columns] * 2, 1) + 0.5) * STRIDE
        boxes = points + reaches[0].flatten(1).T[cells] * torch.tensor([-1, -1, 1, 1])
        boxes = (boxes / torch.tensor([width, height] * 2)).clamp(0, 1)
        scores = best.sigmoid() * (best > LOWEST_LOGIT)

        overlap = box_iou(boxes, boxes).nan_to_num() * (classes[:, None] == classes)
        suppresses, kept = (overlap > SAME_OBJECT).float().triu(1), torch.ones_like(scores)
        for _ in range(_PASSES):
            kept = (kept @ suppresses == 0).float()
        votes = (overlap > AGREEING) * scores**2
        boxes = votes @ boxes / votes.sum(1, keepdim=True).clamp(min=1e-9)
        scores, order = (scores * kept).topk(min(_MOST_BOXES, len(scores)))
        return boxes[order], scores, classes[order]


def write_onnx(checkpoint: Checkpoint, background: np.ndarray, path: Path, two_inputs_path: Path) -> None:
    """At `path` the background is an optional input. OpenVINO drops those, so in the other file it is required."""
    import onnx

    background = resize(background, tuple(checkpoint.settings["size"]))
    for name in "torch.onnx", "onnxscript":
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Whole(checkpoint).eval(),
            (torch.tensor(background), torch.tensor(background)),
            input_names=["image", "background"],
            output_names=["boxes", "scores", "classes"],
            opset_version=18,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:  # These hold paths of this machine.
        del node.metadata_props[:]
    onnx.save(model, two_inputs_path)
    # An input that is also an initialiser has that as its default.
    model.graph.initializer.append(onnx.numpy_helper.from_array(background, "background"))
    onnx.save(model, path)
