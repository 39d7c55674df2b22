"""Inference on a CPU with OpenVINO, and the cache of converted networks."""

import hashlib
import json
import os
import queue
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from sightloop.errors import SightloopError
from sightloop.files import write_atomically
from sightloop.models.runtime import Graph

# Importing OpenVINO reports usage to its makers. It falls back to a silent stub when this package can't be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402


class OpenVinoNetwork:
    def __init__(self, graph: Graph, threads: int, streams: int = 1) -> None:
        core = ov.Core()
        # Pinning would put every process of a run on the same first cores.
        options = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        path = _converted(graph)
        model = core.read_model(path)
        for parameter, name in zip(model.get_parameters()[graph.images :], sorted(graph.weights), strict=True):
            ov.utils.replace_node(parameter, ops.constant(np.array(graph.weights[name])))
            model.remove_parameter(parameter)
        if graph.peaks:
            _quantise(model, graph.peaks)
        elif graph.allow_int8 and core.get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.f32:
            cached = path.with_name("peaks.json")
            with FileLock(cached.with_suffix(".lock")):
                if not cached.exists():
                    write_atomically(cached, json.dumps(_measure_peaks(core, model, options)).encode())
            _quantise(model, json.loads(cached.read_bytes()))
        _, height, width, _ = model.input(0).shape
        self.size = (width, height)
        compiled = core.compile_model(model, "CPU", options)
        self._idle: queue.SimpleQueue[tuple[ov.InferRequest, list[np.ndarray]]] = queue.SimpleQueue()
        for _ in range(streams):
            request = compiled.create_infer_request()
            self._idle.put((request, [tensor.data[0] for tensor in request.input_tensors]))

    def __call__(self, *images: np.ndarray) -> Sequence[np.ndarray]:
        request, inputs = self._idle.get()
        try:
            for memory, image in zip(inputs, images, strict=True):
                memory[...] = image
            request.infer(share_outputs=True)
            return [tensor.data.copy() for tensor in request.output_tensors]
        finally:
            self._idle.put((request, inputs))


def _convolutions(model: ov.Model) -> list[ov.Node]:
    return [node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"]


def _measure_peaks(core: ov.Core, model: ov.Model, options: dict[str, int]) -> list[float]:
    """Each convolution's largest input on the test picture, or 0 for one whose input can be negative."""
    inputs, axes = [node.input_value(0) for node in _convolutions(model)], [0, 1, 2, 3]
    extremes = [reduce(each, axes) for each in inputs for reduce in (ops.reduce_min, ops.reduce_max)]
    probe = core.compile_model(ov.Model(extremes, model.get_parameters()), "CPU", options)
    _, height, width, _ = model.input(0).shape
    measured = np.array(probe(_test_picture(width, height)[None]).to_tuple()).reshape(-1, 2)
    return [float(highest) if lowest >= 0 else 0.0 for lowest, highest in measured]


def _test_picture(width: int, height: int) -> np.ndarray:
    """Sharp shapes of all sizes. They drive a network about as hard as any camera does, by day or by night."""
    random = np.random.default_rng(0)
    picture = np.zeros((height, width, 3), np.uint8)
    for number in range(1, 601):
        x, y = random.integers((width, height)).tolist()
        radius = round(width / 3 * number**-0.55)
        colour = (random.integers(200) + random.integers(55, size=3)).tolist()
        if number % 2:
            cv2.circle(picture, (x, y), radius, colour, cv2.FILLED)
        else:
            cv2.rectangle(picture, (x, y), (x + radius, y + 2 * radius), colour, cv2.FILLED)
    return picture


def _quantise(model: ov.Model, peaks: Sequence[float]) -> None:
    for node, peak in zip(_convolutions(model), peaks, strict=True):
        if peak > 0:
            weights = node.input_value(1)
            largest = abs(weights.get_node().data).max(axis=(1, 2, 3), keepdims=True) + 1e-12
            # Weights get 7 bits, since sums of products of 8 would saturate on a processor without VNNI.
            for port, (low, high, levels) in enumerate([(0, peak, 256), (-2 * largest, 2 * largest, 255)]):
                bounds = [np.array(each, np.float32) for each in (low, high)] * 2
                rounded = ops.fake_quantize(node.input_value(port), *bounds, levels)
                node.input(port).replace_source_output(rounded.output(0))


def _converted(graph: Graph) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sightloop"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        return _cached(graph, cache)
    except OSError as error:
        raise SightloopError(
            f"can't write to {cache} ({error.strerror}); set XDG_CACHE_HOME to another folder"
        ) from None


def _cached(graph: Graph, cache: Path) -> Path:
    folder = cache / hashlib.sha256(f"{graph.key} {ov.__version__}".encode()).hexdigest()[:24]
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            ov.save_model(_convert(graph), partial / "model.xml", compress_to_fp16=False)
            partial.rename(folder)
    return folder / "model.xml"


def _convert(graph: Graph) -> ov.Model:
    """The model's inputs are the images as bytes, then the replaceable weights in order of name."""
    import torch

    module, (width, height) = graph.build()
    names = sorted(graph.weights)

    class Unbound(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            images = tuple(image.float().permute(0, 3, 1, 2) for image in inputs[: graph.images])
            weights = dict(zip(names, inputs[graph.images :], strict=True))
            return torch.func.functional_call(self.module, weights, images)

    examples = [torch.zeros(1, height, width, 3, dtype=torch.uint8) for _ in range(graph.images)]
    examples += [torch.tensor(graph.weights[name]) for name in names]
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.export.export(Unbound().eval(), tuple(examples))
            return ov.convert_model(program, input=[list(example.shape) for example in examples])
    except Exception as error:  # Neither library has one kind of error for what it doesn't support.
        cause = str(error).strip().partition("\n")[0]
        raise SightloopError(f"this model can't be converted for OpenVINO: {type(error).__name__}: {cause}") from None
