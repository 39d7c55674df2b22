"""Putting stored weights into a torch module."""

from collections.abc import Mapping

import numpy as np
import torch


def load_weights(module: torch.nn.Module, weights: Mapping[str, np.ndarray], whole: bool = False) -> None:
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()}, strict=whole)
