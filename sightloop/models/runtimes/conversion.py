"""Converting a network for OpenVINO, and the cache of converted ones."""

import hashlib
import os
import warnings
from pathlib import Path

from filelock import FileLock

from sightloop.core.errors import SightloopError
from sightloop.models.runtimes import Graph
from sightloop.models.runtimes.openvino_import import ov


def converted(graph: Graph) -> Path:
    """The converted model's file, in a folder of its own."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sightloop"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        return _cached(graph, cache)
    except OSError as error:
        raise SightloopError(
            f"can't write to {cache} ({error.strerror}); set XDG_CACHE_HOME to another folder"
        ) from None


def _cached(graph: Graph, cache: Path) -> Path:
    folder = cache / hashlib.sha256(f"{graph.key} {ov.__version__}".encode()).hexdigest()[:24]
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
        raise SightloopError(f"this model can't be converted for OpenVINO: {type(error).__name__}: {cause}") from None
