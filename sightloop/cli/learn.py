"""`watch`, `replay`, `demo`, `teach` and `dashboard`: run the workers and show how it goes."""

import signal
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from rich.live import Live

from sightloop.cli.display import Log, live_view
from sightloop.cli.report import print_status
from sightloop.cli.terminal import log, progress, working
from sightloop.config import Settings
from sightloop.core.errors import InputError
from sightloop.dashboard.address import Dashboard, open_dashboard
from sightloop.evaluation.simulated import write_clip
from sightloop.service.launch import launch, launch_teacher
from sightloop.service.plan import Plan
from sightloop.service.request import Request
from sightloop.service.supervisor import Supervisor
from sightloop.storage.run import Run
from sightloop.stream.simulated import SimulatedCamera


def learn(request: Request, duration: float | None, as_json: bool) -> int:
    """Returns the exit status."""
    with ExitStack() as stack:
        dashboard = stack.enter_context(open_dashboard(request.settings))
        with working() as say:
            run, plan = stack.enter_context(launch(request, say))
        supervisor = _supervise(run, plan, dashboard, duration)
        states = supervisor.state.cameras.values()
        served = sum((Counter(state.served) for state in states), Counter[str]())
        if plan.live and served and set(served) == {"none"}:
            log.warning("no frame was answered: the watch ended before the base was ready")
            supervisor.exit_status = 1
        main = plan.heldout.camera if plan.heldout else plan.feeds[0].camera
        dropped = sum(state.dropped for state in states)
        print_status(run, main, as_json, frames=served.total(), served=served if plan.live else {}, dropped=dropped)
        return supervisor.exit_status


def _supervise(run: Run, plan: Plan, dashboard: Dashboard | None, duration: float | None) -> Supervisor:
    plan.devices.announce()
    more = []
    if dashboard:
        url, worker = dashboard.for_run(run.folder)
        progress.print(f"The dashboard is at {url}", soft_wrap=True)
        more.append(worker)
    supervisor = Supervisor(run, plan, log.warning, more)
    try:
        if progress.is_terminal:
            with Live(console=progress, auto_refresh=False, transient=True) as live:
                supervisor.supervise(duration, lambda: live.update(live_view(supervisor, duration), refresh=True))
        else:
            supervisor.supervise(duration, Log(supervisor, duration).refresh)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        log.warning("stopped; the same command resumes the run")
        # It is how a watch is meant to end, but it leaves a replay partly done.
        supervisor.exit_status = max(supervisor.exit_status, int(not plan.live))
    return supervisor


def run_demo(folder: Path, settings: Settings, seed: int, duration: float | None, as_json: bool) -> int:
    progress.print("This camera is simulated. Its exact labels draw the AP curve, and play no part in learning.")
    with tempfile.TemporaryDirectory(prefix="sightloop-") as scratch:
        clip, labels = Path(scratch, "simulated.mp4"), Path(scratch, "simulated.json")
        # The live camera's frames count on from the clock, so it never shows these.
        write_clip(SimulatedCamera(seed), range(0, 1600, 100), clip, labels)
        settings = settings.model_copy(update={"scout": settings.scout or "off"})
        request = Request(folder, settings, True, [f"simulated:{seed}"], f"simulated-{seed}", str(clip), str(labels))
        status = learn(request, duration, as_json)
    progress.print(f"To look it over: sightloop dashboard --run {folder}", soft_wrap=True)
    return status


def run_teacher(folder: Path, settings: Settings, address: str) -> None:
    with ExitStack() as stack:
        dashboard = stack.enter_context(open_dashboard(settings))
        with working() as say:
            run, plan = stack.enter_context(launch_teacher(folder, settings, address, say))
        progress.print(f"Teaching at {address}")
        _supervise(run, plan, dashboard, None)


def show_run(folder: Path, settings: Settings) -> None:
    with Run(folder, changing=True) as run, open_dashboard(settings) as dashboard, suppress(KeyboardInterrupt):
        if not dashboard:
            raise InputError("the dashboard is switched off in the configuration")
        url, worker = dashboard.for_run(folder)
        progress.print(f"The dashboard is at {url}  Ctrl-C stops it.", soft_wrap=True)
        Supervisor(run, Plan(folder, (), settings, live=True), log.warning, [worker]).supervise(None, lambda: None)
