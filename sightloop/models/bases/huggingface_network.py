"""A Hugging Face detector with its own preprocessing folded in, as a plain torch module."""

import math
import threading
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from sightloop.core.errors import InputError
from sightloop.core.types import Size
from sightloop.models.weights import load_weights

_STRIDE = 32
_loading = threading.Lock()
"""While transformers loads a model, it patches torch for the whole process."""


class _Preprocessed(torch.nn.Module):
    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, model: torch.nn.Module, gain: np.ndarray, offset: np.ndarray, canvas: Size | None) -> None:
        """`canvas` is the size to which a picture is padded, on the right and below."""
        super().__init__()
        self.model, self._canvas = model, canvas
        self.register_buffer("gain", torch.tensor(gain, dtype=torch.float32).view(1, -1, 1, 1))
        self.register_buffer("offset", torch.tensor(offset, dtype=torch.float32).view(1, -1, 1, 1))

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits, and boxes as centre and sides in fractions of the image."""
        pixels, (height, width) = image * self.gain + self.offset, image.shape[2:]
        if self._canvas is None:
            output = self.model(pixel_values=pixels)
            return output.logits, output.pred_boxes
        full_width, full_height = self._canvas
        padded = torch.nn.functional.pad(pixels, (0, full_width - width, 0, full_height - height))
        output = self.model(pixel_values=padded)
        x, y, across, down = output.pred_boxes.unbind(-1)
        wider, taller = full_width / width, full_height / height
        return output.logits, torch.stack([x * wider, y * taller, across * wider, down * taller], -1)


def build_network(folder: Path, proportions: Fraction, zoom: float) -> tuple[torch.nn.Module, Size]:
    processor = _load(transformers.AutoImageProcessor, folder)
    model = _load(transformers.AutoModelForObjectDetection, folder, dtype=torch.float32)
    if getattr(model.config, "anchor_image_size", None):  # It would hold the model to that one input size.
        model.config.anchor_image_size = None
    mean, deviation = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    scale = processor.rescale_factor if processor.do_rescale else 1
    size = input_size(folder, proportions, zoom)
    canvas = _canvas(processor, size, zoom) if hasattr(model.config, "anchor_image_size") else None
    network = _Preprocessed(model, scale / np.array(deviation), -np.array(mean) / deviation, canvas)
    return network.eval(), size


def _canvas(processor: Any, size: Size, zoom: float) -> Size | None:
    """For RT-DETR and its relatives, which take only sides that their stride divides. None if no padding is needed."""
    padded = _zoomed(processor.pad_size, zoom) if processor.do_pad and processor.pad_size else {}
    least = padded.get("width", 0), padded.get("height", 0)
    width, height = (math.ceil(max(pair) / _STRIDE) * _STRIDE for pair in zip(size, least, strict=True))
    return None if (width, height) == size else (width, height)


def input_size(folder: Path, proportions: Fraction, zoom: float) -> Size:
    processor = _load(transformers.AutoImageProcessor, folder)
    size = _zoomed(processor.size, zoom)
    # Every family has its own rule for resizing, so ask the processor what it would do.
    blank = np.zeros((480, round(480 * proportions), 3), np.uint8)
    height, width = processor(images=blank, size=size, do_pad=False, return_tensors="pt")["pixel_values"].shape[2:]
    return width, height


def save_pretrained(base: Path, folder: Path, zoom: float, weights: Mapping[str, np.ndarray]) -> None:
    network, _ = build_network(base, Fraction(1), zoom)
    load_weights(network, weights)
    network.model.save_pretrained(folder)  # type: ignore[operator, union-attr]
    processor = _load(transformers.AutoImageProcessor, base)
    sizes = {"size": _zoomed(processor.size, zoom)}
    if getattr(processor, "pad_size", None):
        sizes["pad_size"] = _zoomed(processor.pad_size, zoom)
    _load(transformers.AutoImageProcessor, base, **sizes).save_pretrained(folder)


def _zoomed(size: Any, zoom: float) -> dict[str, int]:
    lengths = {name: length for name, length in dict(size).items() if length}
    if zoom == 1:
        return lengths
    return {name: max(round(length * zoom / _STRIDE), 1) * _STRIDE for name, length in lengths.items()}


def _load(kind: Any, folder: Path, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with _loading:
            return kind.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except Exception as error:  # Each weights format has its own errors.
        raise InputError(f"can't load the base from {folder}: {str(error).splitlines()[0]}") from None
