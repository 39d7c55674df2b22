"""A held-out clip from the simulated camera, with its exact labels."""

from collections.abc import Sequence
from pathlib import Path

import av

from sightloop.core.coco import coco_json
from sightloop.core.files import write_atomically
from sightloop.stream.simulated import FPS, SIZE, SimulatedCamera


def write_clip(camera: SimulatedCamera, indices: Sequence[int], clip: Path, labels: Path) -> None:
    """Film those frames, and write their labels in COCO format."""
    with av.open(f"file:{clip}", "w") as container:
        stream = container.add_stream("mpeg4", rate=FPS, options={"qmin": "2", "qmax": "2"})
        stream.cctx.width, stream.cctx.height = SIZE
        for index in indices:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(camera.frame(index).image, "rgb24")))
        container.mux(stream.encode())
    images = ((at, f"{at:06d}.jpg", SIZE, camera.regions(index)) for at, index in enumerate(indices))
    write_atomically(labels, coco_json(f"Exact labels of {camera}", images, ["person"]))
