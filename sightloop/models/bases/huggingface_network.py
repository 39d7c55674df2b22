"""A Hugging Face detector with its own preprocessing folded in, as a plain torch module."""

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

_loading = threading.Lock()
"""While transformers loads a model, it patches torch for the whole process."""


class _Preprocessed(torch.nn.Module):
    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, model: torch.nn.Module, gain: np.ndarray, offset: np.ndarray) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("gain", torch.tensor(gain, dtype=torch.float32).view(1, -1, 1, 1))
        self.register_buffer("offset", torch.tensor(offset, dtype=torch.float32).view(1, -1, 1, 1))

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits, and boxes as centre and sides in fractions of the image."""
        output = self.model(pixel_values=image * self.gain + self.offset)
        return output.logits, output.pred_boxes


def build_network(folder: Path, proportions: Fraction, zoom: float) -> tuple[torch.nn.Module, Size]:
    processor = _load(transformers.AutoImageProcessor, folder)
    model = _load(transformers.AutoModelForObjectDetection, folder, dtype=torch.float32)
    mean, deviation = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    scale = processor.rescale_factor if processor.do_rescale else 1
    network = _Preprocessed(model, scale / np.array(deviation), -np.array(mean) / deviation)
    return network.eval(), input_size(folder, proportions, zoom)


def input_size(folder: Path, proportions: Fraction, zoom: float) -> Size:
    processor = _load(transformers.AutoImageProcessor, folder)
    size = _zoomed(processor, zoom)
    # Every family has its own rule for resizing, so ask the processor what it would do.
    blank = np.zeros((480, round(480 * proportions), 3), np.uint8)
    height, width = processor(images=blank, size=size, do_pad=False, return_tensors="pt")["pixel_values"].shape[2:]
    return width, height


def save_pretrained(base: Path, folder: Path, zoom: float, weights: Mapping[str, np.ndarray]) -> None:
    network, _ = build_network(base, Fraction(1), zoom)
    load_weights(network, weights)
    network.model.save_pretrained(folder)  # type: ignore[operator, union-attr]
    size = _zoomed(_load(transformers.AutoImageProcessor, base), zoom)
    _load(transformers.AutoImageProcessor, base, size=size).save_pretrained(folder)


def _zoomed(processor: Any, zoom: float) -> dict[str, int]:
    size = {name: length for name, length in dict(processor.size).items() if length}
    return size if zoom == 1 else {name: max(round(length * zoom / 32), 1) * 32 for name, length in size.items()}


def _load(kind: Any, folder: Path, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with _loading:
            return kind.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except Exception as error:  # Each weights format has its own errors.
        raise InputError(f"can't load the base from {folder}: {str(error).splitlines()[0]}") from None
