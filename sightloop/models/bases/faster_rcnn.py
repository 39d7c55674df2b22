"""torchvision's Faster R-CNN, by the name of its published weights or from a file."""

import functools
import hashlib
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torchvision.models import detection

from sightloop.core.boxes import rescale
from sightloop.core.classes import class_members
from sightloop.core.errors import InputError, SightloopError
from sightloop.core.pictures import size_of
from sightloop.core.types import Detections, Frame, Size
from sightloop.models.compute import Compute
from sightloop.models.fusion import suppress
from sightloop.models.mixed_precision import pin_precision, quick_dtype
from sightloop.models.runtimes.gpu import gpu_at
from sightloop.models.weights import load_weights

_ORIGINAL = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1
_COCO = _ORIGINAL.meta["categories"]
_FAMILIES = [name for name in dir(detection) if name.startswith("FasterRCNN_")]
_LOWEST_SCORE = 0.01


class FasterRcnn:
    is_costly = is_trainable = True

    def __init__(self, name: str) -> None:
        self._name, path = name, Path(name).expanduser()
        if path.is_file():
            self._state, classes, self._options, self._weights = _read(path)
        else:
            self._weights = _published(name)
            self._state, classes, self._options = _download(self._weights), _COCO, {}
        self.labels = ["n/a", *(label.lower() for label in classes[1:])]
        with torch.device("meta"):
            self._transform = self._build().transform

    def input_size(self, frame: Size) -> Size:
        height, width = self._transform.eval()([torch.zeros(3, *frame[::-1])])[0].image_sizes[0]
        return width, height

    def network(self, zoom: float, device: str = "cpu") -> detection.FasterRCNN:
        """A new copy, ready to run."""
        network = self._build()
        network.load_state_dict(self._state)
        network.transform.min_size = (round(network.transform.min_size[-1] * zoom),)
        network.transform.max_size = round(network.transform.max_size * zoom)
        network.roi_heads.score_thresh = _LOWEST_SCORE
        for part in network.backbone, network.rpn.head, network.roi_heads.box_head:
            pin_precision(part, device, quick_dtype(device))
        return network.eval().to(device, memory_format=torch.channels_last)

    def detector(
        self, classes: Sequence[str], zoom: float, compute: Compute, weights: Mapping[str, np.ndarray] | None = None
    ) -> _Detector:
        if compute.threads:
            torch.set_num_threads(compute.threads)
        return _Detector(self, classes, zoom, compute, weights or {})

    def save(self, folder: Path, zoom: float, weights: Mapping[str, np.ndarray]) -> str:
        network = self.network(zoom)
        load_weights(network, weights)
        sizes = {"min_size": network.transform.min_size[0], "max_size": network.transform.max_size}
        saved = {"model": network.state_dict(), "classes": self.labels[1:], "options": {**self._options, **sizes}}
        torch.save({**saved, "published": str(self._weights or "")}, folder / "model.pth")
        return "as model.pth, whose `model` is a state dict for torchvision's Faster R-CNN"

    def _build(self) -> detection.FasterRCNN:
        """The architecture is told from the names and shapes of the weights."""
        state, options = self._state, {"num_classes": len(self.labels), **self._options}
        try:
            if self._weights:
                builder = type(self._weights).__name__.removesuffix("_Weights")
                network = torchvision.models.get_model(builder, weights_backbone=None, **options)
                for module in network.modules():  # These weights were trained with no epsilon.
                    if self._weights == _ORIGINAL and isinstance(module, torch.nn.BatchNorm2d):
                        module.eps = 1e-30
            elif "backbone.body.0.0.weight" in state:
                network = detection.fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None, **options)
            elif "roi_heads.box_head.0.0.weight" in state:
                network = detection.fasterrcnn_resnet50_fpn_v2(**options)
            else:
                bottleneck = "backbone.body.layer1.0.conv3.weight" in state
                deep = f"backbone.body.layer3.{22 if bottleneck else 5}.conv1.weight" in state
                hidden, pooled = state["roi_heads.box_head.fc6.weight"].shape
                network = on_resnet(((18, 34), (50, 101))[bottleneck][deep], pooled // 49, hidden, **options)
            if torch.get_default_device().type == "meta":
                network.load_state_dict(state, assign=True)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{self._name} doesn't fit any of torchvision's Faster R-CNNs: {cause}") from None
        return network


def on_resnet(depth: int, width: int, hidden: int, num_classes: int, **options: Any) -> detection.FasterRCNN:
    """With a feature pyramid of `width` channels, and `hidden` units in the box head."""
    body = torchvision.models.get_model(f"resnet{depth}", norm_layer=torchvision.ops.FrozenBatchNorm2d)
    layers = {f"layer{level + 1}": str(level) for level in range(4)}
    channels = [body.inplanes // 8 * 2**level for level in range(4)]
    return detection.FasterRCNN(
        detection.backbone_utils.BackboneWithFPN(body, layers, channels, width),
        box_head=detection.faster_rcnn.TwoMLPHead(width * 49, hidden),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(hidden, num_classes),
        **options,
    )


def _published(name: str) -> Any:
    try:
        return torchvision.models.get_weight(name if "." in name else f"{name}.DEFAULT")
    except ValueError, KeyError:
        raise InputError(f"torchvision has no weights named {name}. It has: {', '.join(_FAMILIES)}") from None


def _download(weights: Any) -> dict[str, torch.Tensor]:
    try:
        return weights.get_state_dict(progress=False, check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise SightloopError(f"can't download {weights.url} ({error}); give the file with --base") from None


def _read(path: Path) -> tuple[dict[str, torch.Tensor], list[str], dict[str, Any], Any]:
    """A state dict, by itself or under `model` beside `classes` and `options`, and the published weights it came from.

    Those have settings that no state dict shows, such as an input size.
    """
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        state = saved.get("model", saved)
        outputs = len(state["roi_heads.box_predictor.cls_score.bias"])
        classes, options = list(map(str, saved.get("classes", _COCO))), dict(saved.get("options", {}))
        origin = str(saved.get("published", ""))
    except Exception:  # Unpickling can raise anything.
        raise InputError(f"{path} is not a Faster R-CNN's state dict, as torch.save writes one") from None
    if len(classes) not in (outputs, outputs - 1):
        raise InputError(f"{path} must name its {outputs - 1} classes: save {{'model': weights, 'classes': names}}")
    return state, ["background", *classes][-outputs:], options, _published(origin) if origin else _published_as(path)


def _published_as(path: Path) -> Any:
    """The weights of which this is the downloaded file, or None. Each one's URL ends in the start of its SHA-256."""
    with path.open("rb") as file:
        ending = f"-{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}.pth"
    known = (weights for name in _FAMILIES for weights in getattr(detection, name))
    return next((weights for weights in known if weights.url.endswith(ending)), None)


class _Detector:
    def __init__(
        self,
        model: FasterRcnn,
        classes: Sequence[str],
        zoom: float,
        compute: Compute,
        weights: Mapping[str, np.ndarray],
    ) -> None:
        self._model, self._zoom, self._compute, self._weights = model, zoom, compute, weights
        self._members, self._lock = class_members(model.labels, classes), threading.Lock()
        self.most_batch = 1
        """torchvision would pad a batch's frames to one size, and one camera's boxes would depend on another's."""

    @functools.cached_property
    def _network(self) -> detection.FasterRCNN:
        network = self._model.network(self._zoom, self._compute.device)
        load_weights(network, self._weights)
        return network

    def run_batch(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """For each image its boxes, scores and labels."""
        tensors = [torch.tensor(image).to(self._compute.device).permute(2, 0, 1) / 255 for image in images]
        with self._lock, torch.no_grad():
            outputs = self._network(tensors)
        return [[output[name].cpu().numpy() for name in ("boxes", "scores", "labels")] for output in outputs]

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        if self._compute.on_gpu:
            boxes, scores, labels = gpu_at(self._compute.device).run(self, frame.image)
        else:
            ((boxes, scores, labels),) = self.run_batch([frame.image])
        classes, kept = np.stack([np.isin(labels, group) for group in self._members]).nonzero()
        return suppress(
            Detections.of(rescale(boxes[kept], size_of(frame.image), frame.size), scores[kept], classes), 0.5
        )
