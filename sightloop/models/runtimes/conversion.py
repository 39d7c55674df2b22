"""Converting a network for OpenVINO, and the cache of converted ones."""

import hashlib
import os
import warnings
from pathlib import Path

from filelock import FileLock

from sightloop.core.errors import NotConvertible, SightloopError
from sightloop.models.runtimes import Graph
from sightloop.models.runtimes.openvino_import import ov


def converted(graph: Graph) -> Path:
    """The converted model's file, in a folder of its own."""
    folder = _folder_of(graph)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        return _cached(graph, folder)
    except OSError as error:
        raise SightloopError(
            f"can't write to {folder.parent} ({error.strerror}); set XDG_CACHE_HOME to another folder"
        ) from None


def is_converted(graph: Graph) -> bool:
    return _folder_of(graph).exists()


def _folder_of(graph: Graph) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sightloop"
    shapes = "".join(f"{name}{graph.weights[name].shape}" for name in sorted(graph.weights))
    return cache / hashlib.sha256(f"{graph.key}{shapes} {ov.__version__}".encode()).hexdigest()[:24]


def _cached(graph: Graph, folder: Path) -> Path:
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
        raise NotConvertible(f"this model can't be converted for OpenVINO: {type(error).__name__}: {cause}") from None
