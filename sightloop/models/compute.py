"""The hardware that a model runs or trains on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    """PyTorch's name for it."""
    threads: int = 0
    """The most CPU cores to use. 0 means all."""
    streams: int = 1
    """How many frames the caller shows a network at once. A CPU shares its cores among them, and a GPU batches them."""
    intel_gpu: bool = False
    """Whether OpenVINO may try one for a large network."""

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"


CPU = Compute()
