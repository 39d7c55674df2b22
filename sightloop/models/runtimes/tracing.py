"""Recording the operations that lead from a network's inputs to its outputs, with all else worked out once.

What remains never waits for the CPU, as a CUDA graph requires. PyTorch's own tracers won't do here: they patch
`torch.nn.Module` for the whole process, in which other threads are training.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

Function = Callable[..., Sequence[torch.Tensor]]


class NotTraceable(Exception):
    """The network's steps or shapes depend on what is in its input."""


def trace(function: Function, *inputs: torch.Tensor) -> Function:
    """The same function, for inputs of the same shapes.

    Check it on other inputs: a network that writes its results into a tensor made without them is traced wrongly.
    """
    with _Recorder(inputs) as recorder:
        outputs = function(*inputs)
    recorder.graph.output(tuple(recorder.node_of(output) for output in outputs))
    return fx.GraphModule(recorder.constants, recorder.graph)


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.graph = fx.Graph()
        self.constants: dict[str, torch.Tensor] = {}
        self._device = inputs[0].device
        self._variables = WeakTensorKeyDictionary()
        for position, tensor in enumerate(inputs):
            self._variables[tensor] = self.graph.placeholder(f"input_{position}")

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if not any(tensor in self._variables for tensor in tensors):
            return operation(*args, **kwargs)
        if _reads_values(operation, tensors):
            raise NotTraceable(str(operation))

        node = self.graph.call_function(operation, *tree_map_only(torch.Tensor, self.node_of, (args, kwargs)))
        result = operation(*args, **kwargs)
        if isinstance(result, torch.Tensor):
            self._variables[result] = node
        elif isinstance(result, tuple | list):
            for position, part in enumerate(result):
                if isinstance(part, torch.Tensor):
                    self._variables[part] = self.graph.call_function(operator.getitem, (node, position))
        return result

    def node_of(self, tensor: torch.Tensor) -> fx.Node:
        if tensor in self._variables:
            return self._variables[tensor]
        name = f"constant_{len(self.constants)}"
        self.constants[name] = tensor.to(self._device) if tensor.ndim else tensor
        return self.graph.get_attr(name)


def _reads_values(operation: Any, tensors: Sequence[torch.Tensor]) -> bool:
    """Whether the CPU has to see the operation's result before it can go on."""
    if operation is torch.ops.aten.index.Tensor:
        return any(index.dtype == torch.bool for index in tensors[1:])
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags))
