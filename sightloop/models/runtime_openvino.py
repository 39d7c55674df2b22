"""Inference on a CPU with OpenVINO, and the cache of converted networks."""

import hashlib
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from sightloop.errors import SightloopError
from sightloop.models.runtime import Graph

# Importing OpenVINO reports usage to its makers. It falls back to a silent stub when this package can't be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402


class OpenVinoNetwork:
    def __init__(self, graph: Graph, threads: int) -> None:
        core = ov.Core()
        model = core.read_model(_converted(graph))
        for parameter, name in zip(model.get_parameters()[graph.images :], sorted(graph.weights), strict=True):
            ov.utils.replace_node(parameter, ops.constant(np.array(graph.weights[name])))
            model.remove_parameter(parameter)
        if graph.peaks:
            _quantise(model, graph.peaks)
        _, height, width, _ = model.input(0).shape
        self.size = (width, height)
        # Pinning would put every process of a run on the same first cores.
        options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self._request = core.compile_model(model, "CPU", options).create_infer_request()
        self._inputs = [tensor.data[0] for tensor in self._request.input_tensors]
        self._lock = threading.Lock()

    def __call__(self, *images: np.ndarray) -> Sequence[np.ndarray]:
        with self._lock:
            for memory, image in zip(self._inputs, images, strict=True):
                memory[...] = image
            self._request.infer(share_outputs=True)
            return [tensor.data.copy() for tensor in self._request.output_tensors]


def _quantise(model: ov.Model, peaks: Sequence[float]) -> None:
    convolutions = [node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"]
    for node, peak in zip(convolutions, peaks, strict=True):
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
