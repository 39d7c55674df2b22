"""Progress while learning: a view that redraws in a terminal, and plain lines for a log."""

from rich.console import Group, RenderableType
from rich.text import Text

from sightloop.cli.report import describe, episode_counts, heading, is_scored, scores_of
from sightloop.cli.terminal import progress
from sightloop.core.clock import clock
from sightloop.core.deployment import version_name
from sightloop.core.tiers import Tier
from sightloop.owner.progress import learning_progress
from sightloop.owner.status import SHOWN_SWAPS, CameraStatus, camera_status
from sightloop.service.messages import CameraState
from sightloop.service.supervisor import Supervisor


def live_view(supervisor: Supervisor, duration: float | None) -> RenderableType:
    parts: list[RenderableType] = [Text(f"{_how_far(supervisor, duration)}. Ctrl-C stops.")]
    for feed in supervisor.plan.feeds:
        status = camera_status(supervisor.run, feed.camera, SHOWN_SWAPS)
        pace = _pace(supervisor, supervisor.state.cameras[feed.camera.id])
        if len(supervisor.plan.feeds) > 2 and not is_scored(status):
            parts.append(Text.assemble((status.name, "bold"), f"  {pace}; {status.learning.summary}"))
        else:
            parts += ["", heading(status), Text(f"  {pace}"), describe(status, points=8)]
    if supervisor.plan.teaches_at:
        for camera in supervisor.run.cameras():
            parts.append(Text.assemble((camera.name, "bold"), f"  {learning_progress(supervisor.run, camera).summary}"))
    return Group(*parts, "", *(Text(doing, "cyan") for doing in _doing(supervisor)))


class Log:
    """Prints each piece of news once, and the pace at widening intervals."""

    def __init__(self, supervisor: Supervisor, duration: float | None) -> None:
        self._supervisor, self._duration = supervisor, duration
        self._said: dict[object, str] = {}
        self._scores: dict[object, float] = {}
        self._due = 15.0

    def refresh(self) -> None:
        supervisor = self._supervisor
        due = supervisor.elapsed >= self._due
        if due:
            self._due += min(max(self._due / 10, 15), 600)
        for feed in supervisor.plan.feeds:
            name, state = feed.camera.name, supervisor.state.cameras[feed.camera.id]
            status = camera_status(supervisor.run, feed.camera, SHOWN_SWAPS)
            if supervisor.plan.live and state.link != "starting":
                self._say((name, "link"), f"{name}: {state.link}")
            if status.verdict:
                self._say((name, "gate"), f"{name}: {status.verdict}")
            for position, point in enumerate(status.history):
                for tier, score in scores_of(point, status.answering.tier).items():
                    self._say_score(status, position, tier, score)
            if due:
                parts = _pace(supervisor, state), f"episodes: {episode_counts(status)}", status.learning.summary
                self._print(f"{name}: {'; '.join([*parts, *_doing(supervisor)])}")

    def _say_score(self, status: CameraStatus, position: int, tier: Tier, score: float | None) -> None:
        """The base's is the same in both tiers, and is said once."""
        if score is None:
            return
        point = status.history[position]
        topic = status.name, point.seconds, point.version, tier if position else None
        version = version_name(point.version_fast if tier is Tier.FAST else point.version, "base")
        if self._scores.get(topic) != score:
            self._scores[topic] = score
            is_deployed = tier is status.answering.tier and position == len(status.history) - 1
            serves = is_deployed and not status.answering.because
            what = f"{version} as {tier}" if position else version
            self._say(topic, f"{status.name}: {what}: held-out AP50 {score}{', serving now' if serves else ''}")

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
        return f"{elapsed}, {share:.0%} read"
    return elapsed if duration is None else f"{elapsed} of {clock(duration)}"


def _pace(supervisor: Supervisor, state: CameraState) -> str:
    frames = f"{state.frames} frames at {state.fps:.1f} fps"
    if not supervisor.plan.live:
        return frames
    if not state.served:
        return state.link
    serving = "waiting for the base" if state.serving == "none" else f"served by {state.serving}"
    return f"{state.link}, {serving}, {frames}, {state.dropped} dropped, {state.age * 1000:.0f} ms old"
