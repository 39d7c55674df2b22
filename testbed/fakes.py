"""Small factories, and stand-ins for the base that know the simulated camera's truth."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sightloop.adapter.mining.teacher import Teacher
from sightloop.adapter.recipe import Recipe
from sightloop.config import Settings
from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import as_boxes, iou, sides
from sightloop.core.pictures import compress
from sightloop.core.precision import average_precision
from sightloop.core.types import Detections, Region
from sightloop.models.bases.base import Base, CheaperLooks
from sightloop.models.compute import CPU
from sightloop.models.trained import load_detector
from sightloop.serving.background import stored_background
from sightloop.serving.loading import load_versions, wanted_policies
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import Detection
from sightloop.storage.controls import read_corrections
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera


def found(*boxes, score=0.9, class_id=0):
    return Detections.of(boxes, np.broadcast_to(score, len(boxes)), np.broadcast_to(class_id, len(boxes)))


def batch(keyframes=4, objects=1, shade=0):
    jpeg = compress(np.full((32, 32, 3), shade, np.uint8))
    regions = tuple(Region((0, 0, 8, 8), 0, 1.0) for _ in range(objects))
    return Batch(jpeg, tuple(Example(jpeg, (32, 32), regions, found(), found()) for _ in range(keyframes)), (0.5,))


def true_batch(indices):
    """Those frames of the simulated camera, with their exact labels."""
    camera = SimulatedCamera()
    frames = [camera.frame(index) for index in indices]
    examples = tuple(Example(compress(f.image), f.size, tuple(camera.regions(f.index))) for f in frames)
    return Batch(compress(np.median([frame.image for frame in frames], axis=0).astype(np.uint8)), examples, (0.5,))


@dataclass
class Fallible:
    """A detector that misses some walkers, misplaces the rest a little, and may take a fixture for one.

    It is sure of whatever stands in one of the camera's `plain` boxes.
    """

    camera: SimulatedCamera
    look: int = 0
    misses: float = 0.3
    fixture: bool = False

    def detect(self, frame, background=None):
        regions = self.camera.regions(frame.index)
        truth = found(*(region.box for region in regions), class_id=[region.class_id for region in regions])
        truth = truth[sides(truth.boxes)[:, 0] > 4]
        random = np.random.default_rng([self.look, frame.index])
        boxes = truth.boxes + random.normal(0, 0.5, truth.boxes.shape)
        seen = Detections.of(boxes, random.uniform(0.85, 0.99, len(truth)), truth.classes)
        plain = (iou(truth.boxes, as_boxes(getattr(self.camera, "plain", ()))) > 0.9).any(axis=1)
        seen.scores[plain] = 0.99
        seen = seen[(random.random(len(seen)) >= self.misses) | plain]
        return Detections.join([seen, found(self.camera.statue.box(), score=0.99)]) if self.fixture else seen


def fallible_base(camera):
    return Base(Fallible(camera, 0, fixture=True), Fallible(camera, 1))


def costly_base(camera):
    """For the teacher alone: the gate's looks are on stored pictures, whose truth a stand-in can't know."""
    published, other = Fallible(camera, 0, fixture=True), Fallible(camera, 1)
    return Base(published, other, CheaperLooks(other, published, published))


def mine(frames, base, classes=1, **settings):
    """The batches that the pipeline makes of these frames."""
    recipe = Recipe("a/base", ["class"] * classes, Settings(**settings))
    return map(Teacher(base, recipe.rules()).label, recipe.recorder(None, 0).record(frames))


def ap50(camera, indices, detections, classes=1):
    truth = [camera.regions(index) for index in indices]
    return float(np.nanmean(average_precision(truth, detections, classes).ap50))


def covers(detections, box, threshold=0.5):
    return bool((iou(detections.above(threshold).boxes, as_boxes([box])) > 0.4).any())


def with_image(frame, image):
    return replace(frame, image=np.clip(image, 0, 255).astype(np.uint8))


def by_difference(camera):
    """A detector of a program's own: a function of the picture alone, which knows the empty yard."""
    empty = cv2.blur(
        np.median([camera.frame(index).image for index in range(0, 900, 60)], axis=0).astype(np.uint8), (5, 5)
    )

    def detect(image):
        changed = cv2.cvtColor(cv2.absdiff(cv2.blur(image, (5, 5)), empty), cv2.COLOR_RGB2GRAY) > 15
        blobs = cv2.connectedComponentsWithStats(changed.view(np.uint8))[2][1:].tolist()
        return [Detection("Person", 0.95, (x, y, x + w, y + h)) for x, y, w, h, area in blobs if area > 60]

    return detect


def load_predictor(run, camera, base, tier, compute=CPU):
    """What now serves that tier, with any base."""
    wanted = {tier: wanted_policies(run, camera, tier)}
    versions = load_versions(ModelStore(run, camera), wanted, lambda _, stored: load_detector(stored, compute))
    return Predictor(base, tier, versions, stored_background(run, camera), read_corrections(run, camera))


def dark_things(image):
    """As the Python API's page finds them."""
    mask = cv2.blur(image[..., 0], (5, 5)) < 50
    blobs = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    boxes = [(x, y, x + width, y + height) for x, y, width, height, area in blobs if area > 40]
    return Detections.of(boxes, [0.9] * len(boxes), [0] * len(boxes))
