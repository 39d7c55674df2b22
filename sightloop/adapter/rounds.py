"""When to train. Rounds fall due by counts of keyframes, and never by the clock."""

from collections.abc import Callable

from sightloop.storage.controls import why_not_learning
from sightloop.storage.history import History
from sightloop.storage.rounds import Round, RoundLog, waiting_rounds
from sightloop.storage.run import Camera, Run

LONG_ROUND = 3
"""Times the steps of an ordinary one."""
REPLAY_ROUND = 0.5
"""The same for a replay's rounds before its long one. What they make serves no frames, so they may be short."""
SIBLING_ROUND = 0.5
"""The same for a live camera's first round, if it starts from another camera's specialist."""
_FEWEST_NEW, _MOST_NEW = 36, 512
"""Keyframes between rounds. Within these limits a round falls due when their number has doubled."""
_RETRY_KEYFRAMES = 12
"""An episode's worth."""


def request_round(run: Run, camera: Camera, method: str, keyframes: int, is_long: bool = False) -> None:
    """Asks for a round if the camera has yielded enough since the one before."""
    before, was_long = RoundLog(run, camera).latest_request(method)
    lacks_long_round = keyframes > before or not was_long
    if keyframes >= next_round_at(run, camera, method) or (is_long and lacks_long_round):
        RoundLog(run, camera).request(method, keyframes, is_long)


def next_round_at(run: Run, camera: Camera, method: str | None = None) -> int:
    """The count of keyframes at which a round falls due. Until one has trained something, it is soon tried again."""
    before, _ = RoundLog(run, camera).latest_request(method)
    if before and not run.versions(camera):
        return before + _RETRY_KEYFRAMES
    return before + min(max(before, _FEWEST_NEW), _MOST_NEW)


def next_round(run: Run, is_own: Callable[[Camera], bool] = lambda _: True) -> Round | None:
    """Of the cameras that may learn, the one that has waited longest. Those with no model go first."""
    rounds = [each for each in waiting_rounds(run) if is_own(each.camera) and not why_not_learning(run, each.camera)]
    return min(rounds, key=lambda round: has_model(run, round.camera), default=None)


def has_model(run: Run, camera: Camera) -> bool:
    """Whether something trained answers its frames on a CPU."""
    return History(run, camera).serving().fast.used
