"""A GPU for machines that have none, on which a tensor that is left on the wrong device fails as it does on CUDA.

Fake tensors alone can't take a step: they have no values to match or suppress boxes by, and their backward pass needs
a driver. So the CPU does the sums, and each call that mixes devices is first made on fake CUDA tensors.
"""

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "cpu:0"
"""The product takes any device but `cpu` for a GPU."""
_MOVES = torch.Tensor.to, torch.Tensor.cpu, torch.Tensor.type_as, torch.Tensor.data.__set__


def is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_on_fake_gpu", False)


class FakeCuda(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = _tensors_in(args, kwargs)
        if function == torch.Tensor.device.__get__:
            return torch.device(DEVICE if is_on_gpu(args[0]) else "cpu")
        if function in (torch.Tensor.numpy, torch.Tensor.__array__) and is_on_gpu(args[0]):
            raise TypeError("can't convert a tensor on the GPU to numpy")
        if function not in _MOVES and len({is_on_gpu(tensor) for tensor in tensors}) > 1:
            _try_on_fake_tensors(function, args, kwargs)

        result, to_gpu = function(*args, **kwargs), _ends_on_gpu(function, args, kwargs)
        if function in _MOVES and to_gpu != is_on_gpu(args[0]):
            result = result.clone()
        for made in _tensors_in(result):
            if not any(made.untyped_storage() is given.untyped_storage() for given in tensors):
                made.untyped_storage().is_on_fake_gpu = to_gpu
        return result


def _tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _ends_on_gpu(function, args, kwargs):
    if function is torch.Tensor.cpu:
        return False
    named = [each for each in args if function in _MOVES and isinstance(each, str | torch.device)]
    if device := kwargs.get("device") or (named and named[0]):
        return str(device) == DEVICE
    tensors = _tensors_in(args, kwargs)
    return is_on_gpu(tensors[-1]) if function in _MOVES else any(map(is_on_gpu, tensors))


def _try_on_fake_tensors(function, args, kwargs):
    def fake(tensor):
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda:0" if is_on_gpu(tensor) else "cpu")

    try:
        with FakeTensorMode(), torch.no_grad():
            args, kwargs = tree_map_only(torch.Tensor, fake, (args, kwargs))
            function(*args, **kwargs)
    except DataDependentOutputException, DynamicOutputShapeException:
        pass
