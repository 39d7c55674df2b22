"""What `detect` writes of a video: COCO results, and the video with its boxes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import msgspec
import numpy as np

from sightloop.core.areas import Area
from sightloop.core.boxes import as_boxes, rescale, xywh
from sightloop.core.files import atomic_file
from sightloop.core.pictures import size_of
from sightloop.core.types import Detections, Frame
from sightloop.serving.results import Result

_COLOURS = [(46, 204, 113), (255, 176, 32), (77, 171, 247), (255, 107, 129), (190, 140, 255), (34, 211, 238)]
_MILLISECOND = Fraction(1, 1000)


@contextmanager
def coco_results(path: Path) -> Iterator[Callable[[Frame, Detections], None]]:
    with atomic_file(path) as file:
        file.write(b"[")
        separator = b""

        def write(frame: Frame, found: Detections) -> None:
            nonlocal separator
            boxes, scores = xywh(found.boxes).astype(float).round(2), found.scores.astype(float).round(5)
            items = [
                {"image_id": frame.index, "category_id": class_id + 1, "bbox": box, "score": score}
                for class_id, box, score in zip(found.classes.tolist(), boxes.tolist(), scores.tolist(), strict=True)
            ]
            if items:
                file.write(separator + msgspec.json.encode(items)[1:-1])
                separator = b",\n"

        yield write
        file.write(b"]\n")


@contextmanager
def annotated_video(path: Path) -> Iterator[Callable[[Frame, Result, Sequence[Area]], None]]:
    with atomic_file(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "21"})
        stream.time_base = stream.cctx.time_base = _MILLISECOND
        last = -1

        def write(frame: Frame, result: Result, areas: Sequence[Area]) -> None:
            nonlocal last
            if last < 0:
                stream.cctx.width, stream.cctx.height = (side + side % 2 for side in size_of(frame.image))
            picture = av.VideoFrame.from_ndarray(_drawn(frame, result, areas), "rgb24")
            picture.pts = last = max(round(frame.time * 1000), last + 1)
            picture.time_base = _MILLISECOND
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())


def _drawn(frame: Frame, result: Result, areas: Sequence[Area]) -> np.ndarray:
    image, scale = frame.image.copy(), max(frame.image.shape[1] / 1600, 0.35)
    outlines = [np.multiply(area.points, size_of(image)).astype(np.int32) for area in areas]
    cv2.polylines(image, outlines, True, (255, 255, 255), max(round(2 * scale), 1))
    boxes = rescale(as_boxes(each.box for each in result.detections), frame.size, size_of(image)).round().astype(int)
    for each, (left, top, right, bottom) in zip(result.detections, boxes.tolist(), strict=True):
        colour, text = _COLOURS[(each.track or 0) % len(_COLOURS)], f"{each.name} {each.track}"
        cv2.rectangle(image, (left, top), (right, bottom), colour, max(round(2 * scale), 1))
        cv2.putText(image, text, (left, max(top - 3, 10)), cv2.FONT_HERSHEY_SIMPLEX, scale, colour)
    return image
