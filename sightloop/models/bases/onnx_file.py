"""A detector in an ONNX file, run by OpenVINO on the CPU."""

import ast
import functools
import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from sightloop.core.boxes import areas, rescale
from sightloop.core.classes import COCO_CLASSES, class_members
from sightloop.core.errors import InputError
from sightloop.core.pictures import resize, size_of
from sightloop.core.types import Detections, Frame, Size
from sightloop.models.bases.onnx_layouts import Outputs, recognise
from sightloop.models.bases.transforms import ZoomedOut, padded
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector
from sightloop.models.fusion import suppress
from sightloop.models.runtimes.agreement import busy_picture
from sightloop.models.runtimes.openvino import cpu_options
from sightloop.models.runtimes.openvino_import import ov

_USUAL_SIZE = (640, 640)
_SIZES_INPUT = "orig_target_sizes"
_KNOWN_LAYOUTS = "YOLOX, YOLOv5 to YOLO26, RT-DETR, D-FINE and YuNet"


class OnnxFile:
    """Raises `InputError` for a file that is no ONNX model."""

    def __init__(self, path: Path) -> None:
        self.path, self._core = path, ov.Core()
        try:
            self._model = self._core.read_model(path)
        except RuntimeError:
            raise InputError(f"{path} is not an ONNX model that OpenVINO can read") from None
        self.input_names = [port.any_name for port in self._model.inputs]
        self.output_names = [port.any_name for port in self._model.outputs]

    def metadata(self, key: str) -> str:
        path = ["framework", key]
        return self._model.get_rt_info(path).astype(str) if self._model.has_rt_info(path) else ""

    def own_size(self) -> Size | None:
        """None unless it takes one (1, 3, height, width) picture, and nothing else but its size."""
        shape = self._model.input(0).partial_shape
        if not shape.compatible(ov.PartialShape([1, 3, -1, -1])) or self.input_names[1:] not in ([], [_SIZES_INPUT]):
            return None
        if shape.rank.is_static and shape[2].is_static and shape[3].is_static:
            return shape[3].get_length(), shape[2].get_length()
        height, width = ast.literal_eval(self.metadata("imgsz") or repr(_USUAL_SIZE))
        return width, height

    def at_size(self, size: Size) -> ov.Model:
        """Raises `RuntimeError` if the size is built into the model."""
        model = self._model.clone()
        shapes = [1, 3, size[1], size[0]], [1, 2]
        model.reshape(dict(zip(self.input_names, shapes, strict=False)))
        return model

    def compile(self, size: Size, threads: int = 0) -> ov.InferRequest:
        # In 16 bits, the boxes that a model decodes for itself would be rounded to several pixels.
        options = {**cpu_options(Compute(threads=threads)), "INFERENCE_PRECISION_HINT": "f32"}
        return self._core.compile_model(self.at_size(size), "CPU", options).create_infer_request()

    def run(self, request: ov.InferRequest, image: np.ndarray, takes_bgr_bytes: bool = False) -> Outputs:
        blob = cv2.dnn.blobFromImage(image, 1 if takes_bgr_bytes else 1 / 255, swapRB=takes_bgr_bytes)
        inputs = [blob, np.array([size_of(image)])][: len(self.input_names)]
        outputs = request.infer(inputs, share_inputs=True).to_tuple()
        return {name: np.atleast_2d(output)[0] for name, output in zip(self.output_names, outputs, strict=True)}

    def ranked_classes(self, size: Size) -> int | None:
        """A DETR that keeps its best boxes ranks each query for each class, and keeps as many as it has queries."""
        rankings = [node for node in self.at_size(size).get_ordered_ops() if node.get_type_name() == "TopK"]
        if not rankings:
            return None
        ranked, kept = rankings[-1].get_input_partial_shape(0)[-1], rankings[-1].get_output_partial_shape(0)[-1]
        return ranked.get_length() // kept.get_length() if ranked.is_static and kept.is_static else None

    def shapes(self) -> str:
        takes, gives = (
            ", ".join(f"{port.any_name} {port.partial_shape}" for port in ports)
            for ports in (self._model.inputs, self._model.outputs)
        )
        return f"it takes {takes}, and gives {gives}"


class OnnxBase:
    is_costly = is_trainable = False

    def __init__(self, file: OnnxFile, class_names: Sequence[str] = ()) -> None:
        """`class_names` replace the file's own."""
        self.file = file
        unknown = InputError(f"{file.path} has none of the layouts that are read ({_KNOWN_LAYOUTS}): {file.shapes()}")
        size = file.own_size()
        if size is None or file.metadata("task") not in ("", "detect", "segment", "pose"):
            raise unknown
        try:
            trial = file.run(file.compile(size), busy_picture(*size))
        except RuntimeError:
            raise unknown from None
        own_names = _listed_names(file)
        layout = recognise(trial, size, len(own_names))
        if layout is None:
            raise unknown
        self.size, self.layout = size, layout
        self.labels = self._choose_labels([*class_names] or own_names)
        self.is_resizable = not layout.is_stretched and self._takes_other_sizes()

    def detector(self, classes: Sequence[str], zoom: float, compute: Compute) -> Detector:
        if self.is_resizable or zoom == 1:
            return _Detector(self, classes, zoom, compute)
        # It can't be shown objects any larger, so every other zoom shows them smaller.
        return ZoomedOut(_Detector(self, classes, 1, compute), min(zoom, 1 / zoom))

    def _choose_labels(self, names: list[str]) -> list[str]:
        count = self.layout.class_count or (None if names else self.file.ranked_classes(self.size))
        if not names and count == len(COCO_CLASSES):
            return list(COCO_CLASSES)
        if not names:
            raise InputError(
                f"{self.file.path} doesn't name its {f'{count} ' if count else ''}classes: "
                "list them in order under base_classes, or scout_classes, in the configuration"
            )
        if count and len(names) != count:
            raise InputError(f"{self.file.path} has {count} classes, but {len(names)} are named")
        return names

    def _takes_other_sizes(self) -> bool:
        try:
            self.file.at_size((self.size[0] + 64, self.size[1] + 64))
        except RuntimeError:
            return False
        return True


class _Detector:
    def __init__(self, base: OnnxBase, classes: Sequence[str], zoom: float, compute: Compute) -> None:
        self._base, self._zoom, self._members = base, zoom, class_members(base.labels, classes)
        self._request = functools.lru_cache(4)(lambda size: base.file.compile(size, compute.threads))
        self._lock = threading.Lock()

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        layout = self._base.layout
        picture_size, input_size = self._sizes_for(size_of(frame.image))
        image = padded(resize(frame.image, picture_size), input_size)
        with self._lock:
            outputs = self._base.file.run(self._request(input_size), image, layout.takes_bgr_bytes)
        found = layout.decode(outputs, input_size)
        by_class = []
        for class_id, members in enumerate(self._members):
            part = found[np.isin(found.classes, members)]
            by_class.append(replace(part, classes=np.full(len(part), class_id)))
        found = suppress(Detections.join(by_class), layout.overlap)
        found = replace(found, boxes=rescale(found.boxes, picture_size, frame.size))
        return found[areas(found.boxes) > 0]

    def _sizes_for(self, frame: Size) -> tuple[Size, Size]:
        """Of the picture, and of the input in whose corner it lies."""
        base, (width, height) = self._base, frame
        if base.layout.is_stretched:
            return base.size, base.size
        if base.is_resizable:
            scale = self._zoom * max(base.size) / max(frame)
        else:
            scale = min(base.size[0] / width, base.size[1] / height)
        width, height = max(round(width * scale), 1), max(round(height * scale), 1)
        if not base.is_resizable:
            return (width, height), base.size
        stride = int(base.file.metadata("stride") or 32)
        return (width, height), (math.ceil(width / stride) * stride, math.ceil(height / stride) * stride)


def _listed_names(file: OnnxFile) -> list[str]:
    """Ultralytics writes them as a Python dictionary by position, or in old versions as a list."""
    try:
        names = ast.literal_eval(file.metadata("names") or "[]")
        return [str(names[position]).strip().lower() for position in range(len(names))]
    except ValueError, SyntaxError, KeyError, TypeError:
        raise InputError(f"the class names in {file.path} can't be read") from None
