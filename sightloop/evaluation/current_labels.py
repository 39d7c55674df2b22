"""Which held-out labels a camera's scores are on. The scorer and every display ask here, so they agree."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from sightloop.core.errors import InputError
from sightloop.evaluation.curve import score_key, unscored
from sightloop.evaluation.heldout import labels_key
from sightloop.storage.clips import Clip, labelled_clip
from sightloop.storage.run import Camera, Run
from sightloop.storage.scores import last_scored_labels, read_given_labels


@dataclass(frozen=True)
class CurrentLabels:
    key: str
    origin: Literal["given", "own", "earlier"]
    """As files to the running command; on a clip of the run; or no longer at hand, so that only old scores are left."""
    clip: Clip | None = None
    """The one that they are on, if it is the run's own."""


def current_labels(run: Run, camera: Camera) -> CurrentLabels | None:
    """None if the camera has no held-out labels, and has never been scored."""
    # The scorer reports a clip that is damaged.
    with suppress(InputError, OSError):
        if labels := _labels_at_hand(run, camera):
            return labels
    key = last_scored_labels(run, camera)
    return CurrentLabels(key, "earlier") if key else None


def is_fully_scored(run: Run, camera: Camera) -> bool:
    """Whether the scorer has nothing left to measure. Raises if the camera's clip is damaged."""
    labels = _labels_at_hand(run, camera)
    if labels is None:
        return True
    key = score_key(run, camera, labels.key, is_given=labels.origin == "given")
    return not unscored(run, camera, key)


def _labels_at_hand(run: Run, camera: Camera) -> CurrentLabels | None:
    if key := read_given_labels(run, camera):
        return CurrentLabels(key, "given")
    if clip := labelled_clip(run, camera):
        return CurrentLabels(labels_key(clip.video, clip.labels.read_bytes()), "own", clip)
    return None
