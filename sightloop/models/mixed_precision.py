"""Running torch in 16 bits where the hardware is quick at it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

_FIRST_WITH_BFLOAT16 = 8
"""The major compute capability of NVIDIA's Ampere."""


@functools.cache
def quick_dtype(device: str) -> torch.dtype:
    """The type to train in."""
    if torch.device(device).type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= _FIRST_WITH_BFLOAT16 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: str, dtype: torch.dtype) -> torch.autocast:
    """With float32, it switches off any that surrounds it."""
    enabled = dtype != torch.float32
    # Cached casts would outlive a CUDA graph's capture.
    return torch.autocast(torch.device(device).type, dtype if enabled else None, enabled, cache_enabled=False)


def pin_precision(module: torch.nn.Module, device: str, dtype: torch.dtype) -> None:
    """Make a module compute in that type whatever surrounds it. It takes and gives float32."""
    forward: Callable[..., Any] = module.forward

    def pinned(*inputs: Any) -> Any:
        with autocast(device, dtype):
            return _full(forward(*_full(inputs)))

    module.forward = pinned


def pin_box_heads(network: torch.nn.Module, device: str) -> list[torch.nn.Module]:
    """Keeps a Hugging Face detector's box layers in float32, as 16 bits can't place a small box. Returns them."""
    layers = [each for name, each in network.named_modules() if "bbox" in name and isinstance(each, torch.nn.Linear)]
    for layer in layers:
        pin_precision(layer, device, torch.float32)
    return list(layers)


def _full(values: Any) -> Any:
    return tree_map_only(torch.Tensor, torch.Tensor.float, values)
