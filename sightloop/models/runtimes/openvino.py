"""Inference with OpenVINO, on the CPU or on an Intel GPU."""

import json
import logging
import platform
import queue
import timeit
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from sightloop.core.codec import digest
from sightloop.core.files import write_atomically
from sightloop.models.compute import Compute
from sightloop.models.runtimes import Graph
from sightloop.models.runtimes.agreement import MOST_DIFFERENCE, busy_picture, difference
from sightloop.models.runtimes.conversion import converted
from sightloop.models.runtimes.openvino_import import ops, ov
from sightloop.models.runtimes.quantisation import measure_peaks, quantise

_log = logging.getLogger(__name__)


class Target(NamedTuple):
    """One way of running a model."""

    device: str
    """OpenVINO's name for it."""
    precision: str
    """`f32`, `f16`, `int8`, or `default` for the device's own choice."""


_REFERENCE = Target("CPU", "f32")


class OpenVinoNetwork:
    def __init__(self, graph: Graph, compute: Compute) -> None:
        self.target, compiled = _Compiler(graph, compute).choose()
        _, height, width, _ = compiled.input(0).shape
        self.size = (width, height)
        _log.debug(f"loaded a network for {width}×{height} on {self.target.device} ({self.target.precision} precision)")
        self._idle: queue.SimpleQueue[tuple[ov.InferRequest, list[np.ndarray]]] = queue.SimpleQueue()
        for _ in range(compute.streams):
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


def cpu_options(compute: Compute) -> dict[str, Any]:
    # Pinning would put every process of a run on the same first cores.
    return {"NUM_STREAMS": compute.streams, "INFERENCE_NUM_THREADS": compute.threads, "ENABLE_CPU_PINNING": False}


def find_intel_gpu(core: ov.Core) -> str | None:
    """OpenVINO's name for the first. It lists other makers' GPUs too, which it doesn't support."""
    gpus = [device for device in core.available_devices if device.startswith("GPU")]
    return next((gpu for gpu in gpus if "Intel" in core.get_property(gpu, "FULL_DEVICE_NAME")), None)


class _Compiler:
    def __init__(self, graph: Graph, compute: Compute) -> None:
        self._graph, self._compute = graph, compute
        self._core, self._path = ov.Core(), converted(graph)

    def choose(self) -> tuple[Target, ov.CompiledModel]:
        """The quickest target that agrees with the CPU in full precision."""
        trusted, *others = self._targets()
        for target in self._quickest_first([trusted, *others]) if others else ():
            if target == trusted:
                break
            with suppress(RuntimeError):  # A driver that fails.
                compiled = self._compile(target)
                if difference(self._try(compiled), self._try(self._compile(_REFERENCE))) <= MOST_DIFFERENCE:
                    return target, compiled
        return trusted, self._compile(trusted)

    def _targets(self) -> list[Target]:
        """One that needs no check, and then any that may be quicker."""
        graph = self._graph
        if platform.machine() in ("aarch64", "arm64"):
            # ARM processors differ too much for a rule: on some, 8 bits are the slowest.
            targets = [_REFERENCE, Target("CPU", "f16")]
            if graph.peaks or graph.allow_int8:
                targets.append(Target("CPU", "int8"))
        else:
            lacks_16_bits = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.f32
            in_8_bits = graph.peaks or (graph.allow_int8 and lacks_16_bits)
            targets = [Target("CPU", "int8" if in_8_bits else "default")]
        if self._compute.intel_gpu and not graph.small and (gpu := find_intel_gpu(self._core)):
            targets.append(Target(gpu, "f16"))
        return targets

    def _quickest_first(self, targets: list[Target]) -> list[Target]:
        """They are timed once for each machine, so that later runs repeat each other."""
        names = [self._core.get_property(target.device, "FULL_DEVICE_NAME") for target in targets]
        order = self._cached(f"order-{digest(targets, names)}", lambda: sorted(targets, key=self._seconds))
        return [Target(*target) for target in order]

    def _seconds(self, target: Target) -> float:
        try:
            compiled = self._compile(target)
            pictures = self._pictures(compiled)
            return min(timeit.repeat(lambda: compiled(pictures), number=1, repeat=3))
        except RuntimeError:
            return np.inf

    def _try(self, compiled: ov.CompiledModel) -> Sequence[np.ndarray]:
        return compiled(self._pictures(compiled)).to_tuple()

    def _pictures(self, compiled: ov.CompiledModel) -> list[np.ndarray]:
        _, height, width, _ = compiled.input(0).shape
        return [busy_picture(width, height, seed)[None] for seed in range(self._graph.images)]

    def _compile(self, target: Target) -> ov.CompiledModel:
        graph, model = self._graph, self._core.read_model(self._path)
        for parameter, name in zip(model.get_parameters()[graph.images :], sorted(graph.weights), strict=True):
            ov.utils.replace_node(parameter, ops.constant(np.array(graph.weights[name])))
            model.remove_parameter(parameter)
        options: dict[str, Any] = cpu_options(self._compute) if target.device == "CPU" else {}
        if target.precision == "int8":
            quantise(model, graph.peaks or self._cached("peaks", lambda: measure_peaks(self._core, model, options)))
        elif target.precision != "default":
            options["INFERENCE_PRECISION_HINT"] = target.precision
        return self._core.compile_model(model, target.device, options)

    def _cached(self, name: str, measure: Callable[[], object]) -> Any:
        """Kept beside the converted model."""
        path = self._path.with_name(f"{name}.json")
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_atomically(path, json.dumps(measure()).encode())
        return json.loads(path.read_bytes())
