"""Progress while learning: a view that redraws in a terminal, and plain lines for a log."""

from rich.console import Group, RenderableType
from rich.text import Text

from sightloop.cli.report import buffer_size, describe, heading
from sightloop.cli.terminal import progress
from sightloop.models.history import version_name
from sightloop.service.clock import clock, time_left
from sightloop.service.messages import CameraState
from sightloop.service.status import camera_status
from sightloop.service.supervisor import Supervisor


def live_view(supervisor: Supervisor, duration: float | None) -> RenderableType:
    parts: list[RenderableType] = [Text(f"{_how_far(supervisor, duration)}. Ctrl-C stops.")]
    for feed in supervisor.plan.feeds:
        status, pace = (
            camera_status(supervisor.run, feed.camera),
            _pace(supervisor, supervisor.state.cameras[feed.camera.id]),
        )
        if len(supervisor.plan.feeds) > 2 and all(point.ap50 is None for point in status.history):
            parts.append(Text.assemble((status.name, "bold"), f"  {pace}; buffer {status.buffer_frames} frames"))
        else:
            parts += ["", heading(status), Text(f"  {pace}"), describe(status, points=8)]
    return Group(*parts, "", *(Text(doing, "cyan") for doing in _doing(supervisor)))


class Log:
    """Prints each piece of news once, and the pace at widening intervals."""

    def __init__(self, supervisor: Supervisor, duration: float | None) -> None:
        self._supervisor, self._duration = supervisor, duration
        self._said: dict[object, str] = {}
        self._due = 15.0

    def refresh(self) -> None:
        supervisor = self._supervisor
        due = supervisor.elapsed >= self._due
        if due:
            self._due += min(max(self._due / 10, 15), 600)
        for feed in supervisor.plan.feeds:
            name, state, status = (
                feed.camera.name,
                supervisor.state.cameras[feed.camera.id],
                camera_status(supervisor.run, feed.camera),
            )
            if supervisor.plan.live and state.link != "starting":
                self._say((name, "link"), f"{name}: {state.link}")
            if status.verdict:
                self._say((name, "gate"), f"{name}: {status.verdict}")
            for position, point in enumerate(status.history):
                if point.ap50 is not None:
                    scores = f"held-out AP50 {point.ap50} best, {point.ap50_fast} fast"
                    self._say((name, position), f"{name}: {version_name(point.version, 'base')}: {scores}")
            if due:
                line = f"{name}: {_pace(supervisor, state)}; buffer {buffer_size(status)}"
                self._print("; ".join([line, *_doing(supervisor)]))

    def _say(self, topic: object, line: str) -> None:
        if self._said.get(topic) != line:
            self._said[topic] = line
            self._print(line)

    def _print(self, line: str) -> None:
        progress.print(f"[{_how_far(self._supervisor, self._duration)}] {line}", soft_wrap=True)


def _doing(supervisor: Supervisor) -> list[str]:
    return [worker.doing for worker in supervisor.state.workers.values() if worker.doing]


def _how_far(supervisor: Supervisor, duration: float | None) -> str:
    elapsed, share = clock(supervisor.elapsed), supervisor.state.share_read
    if not supervisor.plan.live:
        return f"{elapsed}, {share:.0%} read{time_left(supervisor.elapsed, share)}"
    return elapsed if duration is None else f"{elapsed} of {clock(duration)}"


def _pace(supervisor: Supervisor, state: CameraState) -> str:
    frames = f"{state.frames} frames at {state.fps:.1f} fps"
    if not supervisor.plan.live:
        return frames
    if not state.served:
        return state.link
    serving = "waiting for the base" if state.serving == "none" else f"served by {state.serving}"
    return f"{state.link}, {serving}, {frames}, {state.dropped} dropped, {state.age * 1000:.0f} ms old"
