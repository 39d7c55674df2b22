"""What the processes of a run on one machine say to each other."""

from typing import Literal

import numpy as np
from msgspec import Struct, field

from sightloop.core.live_version import LiveVersion
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.service.plan import Mode
from sightloop.serving.results import Result
from sightloop.stream.changes import Changed


class SourceEnded(Struct, tag=True):
    """To the learner: all of this camera's episodes are stored."""

    camera: int


Look = Literal["published", "second_look", "quick_look", "glance"] | tuple[int, int]
"""One of the base's, or a camera's id and the number of one of its versions."""


class DetectRequest(Struct):
    """To the process that holds the base, or the scout."""

    look: Look
    frame: Frame
    deadline: float
    """By the monotonic clock. Nobody waits for the reply after that."""
    background: np.ndarray | None = None


DetectReply = Detections | Literal["loading", "refused"]
"""A version that can't be loaded is refused."""


class CameraOutput(Struct):
    """To the outputs."""

    camera: int
    result: Result | None = None
    snapshots: dict[int, bytes] = field(default_factory=dict)
    """Of the tracks that the result's events are about, as JPEG."""
    tracks: list[int] | None = None
    """All that the camera has, if that is known. Any other that has started is then ended."""
    is_last: bool = False


class SnapshotRequest(Struct, tag=True):
    """To a camera's process, which replies with a `Snapshot`."""

    with_base: bool
    longest_side: int


class AnnotatedFrame(Struct):
    jpeg: bytes
    result: Result


class Snapshot(Struct):
    served: AnnotatedFrame | None
    base: AnnotatedFrame | None
    """The base's latest look, on the frame that it saw."""
    last_picture: bytes | None = None
    """In place of both, once frames have stopped coming."""


class Heartbeat(Struct, tag=True):
    """From a worker's own loop, so that a hang silences it."""

    worker: str
    doing: str = ""


class KeepAlive(Struct, tag=True):
    """From a thread that does nothing else, so that only the freezing of the whole process silences it."""

    worker: str


class LinkState(Struct, tag=True):
    camera: int
    state: str
    refused: bool = False


class ReadProgress(Struct, tag=True):
    """How much of a replay's recordings has been decoded, from 0 to 1."""

    share: float


class FrameCounts(Struct, tag=True):
    """Frames since the last such message."""

    camera: int
    served: dict[str, int]
    dropped: int = 0
    age: float = 0.0
    """Seconds from the latest frame's arrival to its answer."""
    serving: str = ""
    tier: Tier | None = None
    """That of the latest answer, on a live camera."""
    live_version: LiveVersion | None = None


class Complaint(Struct, tag=True):
    """Something that the user must hear of, while the work goes on."""

    text: str
    exit_status: int = 0


class DebugLine(Struct, tag=True):
    """For `--verbose`."""

    text: str


class Failed(Struct, tag=True):
    """A worker can't go on."""

    worker: str
    text: str
    exit_status: int


class Unscorable(Struct, tag=True):
    """A camera's held-out clip or its labels can't be read."""

    camera: int
    text: str


class Finished(Struct, tag=True):
    """Every source has ended, and all of it has been learned. Each GPU's learner says so of its own cameras."""

    worker: str


class AskState(Struct, tag=True):
    """The supervisor replies with its `State`."""


Report = (
    Heartbeat
    | KeepAlive
    | LinkState
    | ReadProgress
    | FrameCounts
    | Complaint
    | DebugLine
    | Failed
    | Unscorable
    | Finished
    | AskState
    | Changed
)


class CameraState(Struct):
    link: str = "starting"
    refused: bool = False
    served: dict[str, int] = field(default_factory=dict)
    dropped: int = 0
    age: float = 0.0
    fps: float = 0.0
    serving: str = ""
    tier: Tier | None = None
    live_version: LiveVersion | None = None

    @property
    def frames(self) -> int:
        return sum(self.served.values())


class WorkerState(Struct):
    pid: int | None = None
    doing: str = ""
    restarts: int = 0
    failing: bool = False
    """It has failed several times in a row, and hasn't run well since."""
    is_down: bool = False
    """It has died or hung, and its successor hasn't yet run for a few seconds."""


class State(Struct):
    """All about a running service that isn't in the run's records."""

    cameras: dict[int, CameraState]
    workers: dict[str, WorkerState]
    share_read: float = 0.0
    mode: Mode = "stopped"
