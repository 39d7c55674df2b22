"""A held-out clip from the simulated camera, with its exact labels."""

import json
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np

from sightloop.boxes import xywh
from sightloop.files import write_atomically
from sightloop.stream.simulated import FPS, SIZE, SimulatedCamera


def write_clip(camera: SimulatedCamera, indices: Sequence[int], clip: Path, labels: Path) -> None:
    """Film those frames, and write their labels in COCO format."""
    images, annotations = [], []
    with av.open(f"file:{clip}", "w") as container:
        stream = container.add_stream("mpeg4", rate=FPS, options={"qmin": "2", "qmax": "2"})
        stream.width, stream.height = SIZE
        for position, index in enumerate(indices):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(camera.frame(index).image, "rgb24")))
            images.append({"id": position, "width": SIZE[0], "height": SIZE[1]})
            for region in camera.regions(index):
                box, crowd = xywh(np.array(region.box)).tolist(), int(region.label is None)
                annotations.append(
                    {"image_id": position, "category_id": 1, "bbox": box, "area": box[2] * box[3], "iscrowd": crowd}
                )
        container.mux(stream.encode())
    coco = {
        "info": {"description": f"Exact labels of {camera}"},
        "images": images,
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations, 1)],
        "categories": [{"id": 1, "name": "person"}],
    }
    write_atomically(labels, json.dumps(coco).encode())
