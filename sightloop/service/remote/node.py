"""Some of a fleet's cameras on one node: the usual supervisor and workers, on a run of their own that stays there."""

import shutil
import tempfile
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock

from sightloop.core.corrections import Controls
from sightloop.models.devices import choose_devices
from sightloop.owner.steering import copy_controls
from sightloop.service.messages import State
from sightloop.service.plan import Feed, Plan
from sightloop.service.remote.bundle import ModelBundle, pack, unpack
from sightloop.service.supervisor import Supervisor
from sightloop.serving.results import Result
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.certificates import trust_certificate, trusted_certificates
from sightloop.storage.history import History
from sightloop.storage.recordings import Bookmarks, mark_held_out
from sightloop.storage.run import HOG_FILE, Manifest, Run, own_run
from sightloop.storage.versions import ModelStore
from sightloop.stream.changes import announce_change
from sightloop.stream.transport import Inbox

_SCRATCH_PREFIX = "sightloop-node-"
Places = dict[str, int | None]
"""By a recording's fingerprint, its first frame that hasn't been learned, or None if there is none."""


@dataclass(frozen=True)
class CameraUpdate:
    """From the fleet's run, for one camera."""

    controls: Controls
    bundle: ModelBundle | None
    held_out: set[str]
    places: Places = field(default_factory=dict)
    keyframes: int = 0
    certificates: dict[str, str] = field(default_factory=dict)
    """All that the fleet's run trusts."""


@dataclass
class NodeReport:
    """Cameras are known by their ids in the fleet's run."""

    state: State
    complaints: list[str]
    results: list[Result]
    bundles: dict[int, ModelBundle] = field(default_factory=dict)
    places: dict[int, Places] = field(default_factory=dict)
    keyframes: dict[int, int] = field(default_factory=dict)
    certificates: dict[str, str] = field(default_factory=dict)
    """All that the node trusts. The fleet's run takes those of places that are new to it."""
    exit_status: int | None = None
    """None until it has ended."""
    failed: bool = False


def _new_scratch_folder() -> Path:
    """It first deletes those of nodes that were killed outright, since they hold pictures."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*/run"):
        with suppress(OSError), _hold(folder.parent):  # Another user's, or one that is in use.
            shutil.rmtree(folder.parent)
    return Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX))


def _hold(scratch: Path) -> AcquireReturnProxy:
    """Raises `filelock.Timeout` if a living node has that folder."""
    return FileLock(scratch / "node.lock").acquire(blocking=False)


class FleetNode:
    def __init__(self, plan: Plan, manifest: Manifest, hog: bytes | None, updates: dict[int, CameraUpdate]) -> None:
        self._fleet_folder, self._scratch = plan.folder, _new_scratch_folder()
        self._held = _hold(self._scratch)
        folder, listener = self._scratch / "run", f"ipc://{self._scratch}/results"
        with own_run(folder, manifest.base, manifest.classes, manifest.labelling) as run, run.transaction():
            for feed in plan.feeds:
                camera, own = feed.camera, updates[feed.camera.id]
                run.copy_camera(camera)
                ReplayBuffer(run, camera).set_keyframes(own.keyframes)
                History(run, camera).begin()
                for fingerprint, next_frame in own.places.items():
                    Bookmarks(run, camera).move(fingerprint, next_frame)
        if hog:
            (folder / HOG_FILE).write_bytes(hog)
        self._plan = replace(plan, folder=folder, listener=listener if plan.listener else "", scratch=self._scratch)
        self._results, self._known = Inbox(listener, Result, 5000), dict[int, int]()
        self._complaints: deque[str] = deque(maxlen=100)
        self._state, self._exit_status = State({}, {}), list[int]()
        self._failed = False
        self._apply(updates)
        threading.Thread(target=self._supervise, daemon=True).start()

    def exchange(self, updates: dict[int, CameraUpdate]) -> NodeReport:
        ended = self._exit_status[:1]
        complaints = [self._for_owner(self._complaints.popleft()) for _ in range(len(self._complaints))]
        node_report = NodeReport(self._state, complaints, [])
        while result := self._results.receive(0):
            node_report.results.append(result)
        self._apply(updates)
        with Run(self._plan.folder) as run:
            node_report.certificates = trusted_certificates(run)
            for feed in self._plan.feeds:
                self._gather(run, feed, node_report, bool(ended) and not self._failed)
        if ended:
            node_report.exit_status, node_report.failed = ended[0], self._failed
            shutil.rmtree(self._scratch)
        return node_report

    def _for_owner(self, complaint: str) -> str:
        """A command that it advises is for the fleet's run."""
        return complaint.replace(f"--run {self._plan.folder}", f"--run {self._fleet_folder}")

    def _apply(self, updates: dict[int, CameraUpdate]) -> None:
        with Run(self._plan.folder) as run:
            for camera in run.cameras():
                own = updates[camera.id]
                copy_controls(run, camera, **vars(own.controls))
                with run.transaction():
                    mark_held_out(run, own.held_out)
                    for place, fingerprint in own.certificates.items() - trusted_certificates(run).items():
                        trust_certificate(run, place, fingerprint)
                    if own.bundle:
                        unpack(run, camera, own.bundle, self._plan.settings, obey_pin=False)
                        self._known[camera.id] = History(run, camera).latest_change()
                if own.bundle:
                    announce_change(run, camera)

    def _gather(self, run: Run, feed: Feed, node_report: NodeReport, finished: bool) -> None:
        """Places go with the version that has learned up to them, so a successor neither skips nor repeats any."""
        camera, learned = feed.camera, None
        if bundle := pack(run, camera, self._known.get(camera.id, 0)):
            node_report.bundles[camera.id], self._known[camera.id] = bundle, bundle.swap
            store = ModelStore(run, camera)
            learned = max((store.load(each).settings["trained_until"] for each in bundle.versions), default=None)
        if finished or learned:
            node_report.places[camera.id] = Bookmarks(run, camera).places(None if finished else learned)
            buffer = ReplayBuffer(run, camera)
            positions = [entry.position for entry in buffer.entries() if entry.id <= (learned or 0)]
            node_report.keyframes[camera.id] = buffer.keyframes if finished or not positions else positions[-1]

    def _supervise(self) -> None:
        try:
            # Ray shows this process only the GPUs that it was given, numbered from 0.
            asked = "cpu" if self._plan.settings.device == "cpu" else "auto"
            devices = choose_devices(asked, len(self._plan.feeds), for_workers=True)
            if devices.fell_back:
                self._complaints.append(devices.summary)
            with Run(self._plan.folder) as run:
                supervisor = Supervisor(run, replace(self._plan, devices=devices), self._complaints.append)
                self._state = supervisor.state
                supervisor.supervise(None, lambda: None)
            self._exit_status.append(supervisor.exit_status)
        except Exception as error:
            self._complaints.append(str(error))
            self._failed = True
            self._exit_status.append(1)
