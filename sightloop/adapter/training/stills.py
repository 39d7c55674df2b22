"""Labelled source images, and how the base scores on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sightloop.core.coco import read_coco
from sightloop.core.errors import InputError
from sightloop.core.pictures import size_of
from sightloop.core.precision import Curve, average_precision
from sightloop.core.types import Frame, Region
from sightloop.models.detector import Detector

_PRECISION = 0.95
_MOST_SCORED = 200
_UNREADABLE = (OSError, ValueError, Image.DecompressionBombError)


@dataclass(frozen=True)
class SourceScores:
    """One entry a class."""

    scores: list[np.ndarray]
    precise: list[float]
    """The lowest threshold at which the base is 95% precise."""


class Stills:
    """A COCO file, whose images' names are relative to it."""

    def __init__(self, path: Path, classes: Sequence[str]) -> None:
        self._path, self._classes, self._labelled = path, classes, read_coco(path, classes)

    def __len__(self) -> int:
        return len(self._labelled)

    def regions(self, position: int) -> list[Region]:
        return self._labelled[position][1]

    def frame(self, position: int) -> Frame:
        try:
            with Image.open(self._file(position)) as picture:
                image = np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
        except _UNREADABLE as error:
            raise self._unreadable(position, error) from None
        return Frame(image, size_of(image), position)

    def check(self) -> None:
        """From the files' headers alone, so that a mistake shows now and not in some later round."""
        labelled = {region.class_id for _, regions in self._labelled for region in regions if region.label}
        if missing := [name for class_id, name in enumerate(self._classes) if class_id not in labelled]:
            raise InputError(f"{self._path} labels no {missing[0]}, so it would teach that each one is background")
        for position, (listed, _) in enumerate(self._labelled):
            try:
                with Image.open(self._file(position)) as picture:
                    turned = picture.getexif().get(ExifTags.Base.Orientation, 1) > 4
                    width, height = picture.size[:: -1 if turned else 1]
            except _UNREADABLE as error:
                raise self._unreadable(position, error) from None
            if (listed.width or width, listed.height or height) != (width, height):
                raise InputError(
                    f"{self._path} gives {listed.file_name} as {listed.width or width:g}×{listed.height or height:g}, "
                    f"but upright it is {width}×{height}"
                )

    def score(self, base: Detector, heartbeat: Callable[[], object]) -> SourceScores:
        positions, found = np.random.default_rng(0).permutation(len(self))[:_MOST_SCORED].tolist(), []
        for position in positions:
            heartbeat()
            found.append(base.detect(on_canvas(self.frame(position))))
        curves = average_precision(list(map(self.regions, positions)), found, len(self._classes)).curves
        return SourceScores([curve.scores for curve in curves], list(map(precise_threshold, curves)))

    def _file(self, position: int) -> Path:
        return self._path.parent / self._labelled[position][0].file_name.replace("\\", "/")

    def _unreadable(self, position: int, error: Exception) -> InputError:
        cause = getattr(error, "strerror", None) or "it is not a whole picture"
        return InputError(f"can't read {self._file(position)}, which {self._path} lists: {cause}")


def precise_threshold(curve: Curve) -> float:
    """If the base is never that precise, its highest score."""
    return float(curve.scores[curve.precision >= _PRECISION].min(initial=curve.scores.max(initial=0) or 1))


def on_canvas(frame: Frame) -> Frame:
    """Padded to 4:3 or 3:4, since each new shape costs the base a conversion."""
    width, height = frame.size
    across, down = (4, 3) if width >= height else (3, 4)
    unit = max(-(-width // across), -(-height // down))
    image = np.pad(frame.image, ((0, unit * down - height), (0, unit * across - width), (0, 0)))
    return Frame(image, size_of(image), frame.index)
