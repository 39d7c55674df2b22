"""Running torch in 16 bits where the hardware is quick at it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from sightloop.models.runtime import device


@functools.cache
def quick_dtype() -> torch.dtype:
    if device() == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(enabled: bool = True) -> torch.autocast:
    enabled &= quick_dtype() != torch.float32
    return torch.autocast(device(), quick_dtype() if enabled else None, enabled)


def pin_precision(module: torch.nn.Module, mixed: bool) -> None:
    """Make a module run mixed or in full whatever surrounds it. 16 bits are too few to place a small box."""
    forward: Callable[..., Any] = module.forward

    def pinned(*inputs: Any) -> Any:
        with autocast(mixed):
            return _full(forward(*_full(inputs)))

    module.forward = pinned


def _full(values: Any) -> Any:
    return tree_map_only(torch.Tensor, torch.Tensor.float, values)
