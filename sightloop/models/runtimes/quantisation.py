"""Making an OpenVINO model's convolutions run in 8 bits.

NNCF's `quantize` gives a DETR that runs as fast, but takes 18 s for each input size where this takes 1 s (NNCF 3.5, two
AVX2 cores). A new camera needs three sizes before its first model, and every new version is quantised too.
"""

from collections.abc import Sequence

import numpy as np

from sightloop.models.runtimes.agreement import busy_picture
from sightloop.models.runtimes.openvino_import import ops, ov


def _convolutions(model: ov.Model) -> list[ov.Node]:
    return [node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"]


def measure_peaks(core: ov.Core, model: ov.Model, options: dict[str, int]) -> list[float]:
    """Each convolution's largest input on a busy picture, or 0 for one whose input can be negative."""
    inputs, axes = [node.input_value(0) for node in _convolutions(model)], [0, 1, 2, 3]
    extremes = [reduce(each, axes) for each in inputs for reduce in (ops.reduce_min, ops.reduce_max)]
    probe = core.compile_model(ov.Model(extremes, model.get_parameters()), "CPU", options)
    _, height, width, _ = model.input(0).shape
    measured = np.array(probe(busy_picture(width, height)[None]).to_tuple()).reshape(-1, 2)
    return [float(highest) if lowest >= 0 else 0.0 for lowest, highest in measured]


def quantise(model: ov.Model, peaks: Sequence[float]) -> None:
    for node, peak in zip(_convolutions(model), peaks, strict=True):
        if peak > 0:
            weights = node.input_value(1)
            largest = abs(weights.get_node().data).max(axis=(1, 2, 3), keepdims=True) + 1e-12
            # Weights get 7 bits, since sums of products of 8 would saturate on a processor without VNNI.
            for port, (low, high, levels) in enumerate([(0, peak, 256), (-2 * largest, 2 * largest, 255)]):
                bounds = [np.array(each, np.float32) for each in (low, high)] * 2
                rounded = ops.fake_quantize(node.input_value(port), *bounds, levels)
                node.input(port).replace_source_output(rounded.output(0))
