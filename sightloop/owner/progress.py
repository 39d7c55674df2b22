"""What learning is doing for one camera, and about how long it is until the next model."""

from dataclasses import dataclass
from typing import Literal

from sightloop.adapter.mining.recorder import FIRST_KEYFRAMES, KEYFRAMES_A_SECOND
from sightloop.adapter.rounds import next_round_at
from sightloop.core.clock import clock
from sightloop.storage.activity import Activity, read_activity
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import why_not_learning
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run

_NEW_KEYFRAMES_A_SECOND = 3.0
"""About what a new camera records while something moves."""

State = Literal["stopped", "paused", "remote", "waiting", "queued", "labelling", "training", "judging"]


@dataclass(frozen=True)
class Progress:
    state: State
    summary: str
    """In words, as every display gives it."""
    seconds_to_next_model: float | None = None
    """A rough figure, for a camera that stays busy. The gate may still refuse that model."""


def learning_progress(run: Run, camera: Camera) -> Progress:
    if why := why_not_learning(run, camera):
        return Progress("paused", f"paused, because {why}")
    if not (activity := read_activity(run)):
        return Progress("stopped", "not running")
    if activity.step == "remote":
        return Progress("remote", "done on another machine")
    state, words, seconds = _estimate(run, camera, activity)
    return Progress(state, words.format(f"next model in about {clock(max(seconds, 1))}"), round(seconds, 1))


def _estimate(run: Run, camera: Camera, activity: Activity) -> tuple[State, str, float]:
    """The state, its words with a place for the time, and the seconds to the next model."""
    own = activity.camera == camera.id
    in_round = activity.step in ("training", "judging")
    if own and activity.step == "judging":
        return "judging", "judging a new model; {}", activity.seconds_left
    if own and in_round:
        return "training", f"training, {activity.share:.0%} done; {{}}", activity.seconds_left

    seconds = activity.round_seconds + (activity.seconds_left if in_round else 0)
    if RoundLog(run, camera).has_waiting_round():
        return "queued", "waiting for its turn to train; {}", seconds
    labelled, waiting = ReplayBuffer(run, camera).keyframes, EpisodeStore(run, camera).waiting_keyframes()
    to_label = max(next_round_at(run, camera) - labelled, 0)
    to_record = max(to_label - waiting, 0) if activity.live else 0
    pace = _NEW_KEYFRAMES_A_SECOND if labelled + waiting < FIRST_KEYFRAMES else KEYFRAMES_A_SECOND
    seconds += max(to_label * activity.keyframe_seconds, to_record / pace)
    outlook = "{}, if things keep moving" if to_record else "{}"
    if own:
        return "labelling", f"labelling, {to_label} keyframes to go; {outlook}", seconds
    if waiting:
        return "queued", f"waiting for its turn to be labelled; {outlook}", seconds
    return "waiting", f"waiting for {to_label} more keyframes; {outlook}", seconds
