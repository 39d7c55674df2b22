"""A held-out clip from the simulated camera, with its exact labels."""

import json
from collections.abc import Sequence
from pathlib import Path

import av

from sightloop.boxes import xywh
from sightloop.files import write_atomically
from sightloop.stream.simulated import FPS, SIZE, SimulatedCamera


def write_clip(camera: SimulatedCamera, indices: Sequence[int], clip: Path, labels: Path, every: int = 1) -> None:
    """Film those frames, and label every `every`th. Walkers who are mostly out of the picture are to be ignored."""
    images, annotations = [], []
    with av.open(f"file:{clip}", "w") as container:
        stream = container.add_stream("mpeg4", rate=FPS, options={"qmin": "2", "qmax": "2"})
        stream.width, stream.height = SIZE
        for position, index in enumerate(indices):
            frame, truth = camera.draw(index)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.image, "rgb24")))
            if position % every == 0:
                images.append({"id": position, "width": SIZE[0], "height": SIZE[1]})
                annotations += [
                    {"image_id": position, "category_id": 1, "bbox": box, "iscrowd": int(visible < 0.9)}
                    for box, visible in zip(xywh(truth.boxes).tolist(), truth.scores, strict=True)
                ]
        container.mux(stream.encode())
    coco = {
        "info": {"description": f"Exact labels of {camera}"},
        "images": images,
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations, 1)],
        "categories": [{"id": 1, "name": "person"}],
    }
    write_atomically(labels, json.dumps(coco).encode())
