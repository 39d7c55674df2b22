"""Everything that travels between the processes of a run."""

from msgspec import Struct

from sightloop.adapter.keyframes import Keyframe
from sightloop.types import Frame


class Decoded(Struct, tag=True):
    camera: int
    frame: Frame


class Picked(Struct, tag=True):
    camera: int
    keyframe: Keyframe


class TakeStarted(Struct, tag=True):
    """The frames that follow are of this recording. Replay only."""

    camera: int
    fingerprint: str


class TakeEnded(Struct, tag=True):
    camera: int


class SourceEnded(Struct, tag=True):
    camera: int


ToDetector = Decoded | TakeStarted | TakeEnded | SourceEnded
ToLabeller = Picked | TakeStarted | TakeEnded | SourceEnded


class Beat(Struct, tag=True):
    worker: str
    doing: str = ""


class Linked(Struct, tag=True):
    camera: int
    state: str
    refused: bool = False


class Read(Struct, tag=True):
    """How much of a replay's recordings has been decoded, from 0 to 1."""

    share: float


class Answered(Struct, tag=True):
    """Frames since the last such message."""

    camera: int
    served: dict[str, int]
    dropped: int
    age: float
    """Seconds from the latest frame's arrival to its answer."""
    serving: str


class Complaint(Struct, tag=True):
    """Something that the user must hear of, while the work goes on."""

    text: str
    exit_status: int = 0


class Failed(Struct, tag=True):
    """A worker can't go on."""

    worker: str
    text: str
    exit_status: int


class Finished(Struct, tag=True):
    """Every source has ended, and all of it is in the buffer."""


Report = Beat | Linked | Read | Answered | Complaint | Failed | Finished
