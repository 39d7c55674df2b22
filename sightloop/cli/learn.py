"""`watch`, `replay` and `demo`: run the pipeline and show how it goes."""

import signal
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from rich.live import Live

from sightloop.cli.display import Log, live_view
from sightloop.cli.report import print_status
from sightloop.cli.terminal import complain, progress, working
from sightloop.config import Settings
from sightloop.evaluation.simulated import write_clip
from sightloop.service.launch import Request, launch
from sightloop.service.supervisor import Supervisor
from sightloop.stream.simulated import SimulatedCamera


def learn(request: Request, duration: float | None, as_json: bool) -> int:
    """Returns the exit status."""
    with ExitStack() as stack:
        with working() as say:
            run, plan = stack.enter_context(launch(request, say))
        supervisor = Supervisor(run, plan, complain)
        try:
            if progress.is_terminal:
                with Live(console=progress, auto_refresh=False, transient=True) as live:
                    supervisor.supervise(duration, lambda: live.update(live_view(supervisor, duration), refresh=True))
            else:
                supervisor.supervise(duration, Log(supervisor, duration).refresh)
        except KeyboardInterrupt:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            complain("stopped; the same command resumes the run")
            # It is how a watch is meant to end, but it leaves a replay partly done.
            supervisor.exit_status = max(supervisor.exit_status, int(not plan.live))
        states = supervisor.cameras.values()
        served = sum((state.served for state in states), Counter[str]())
        if plan.live and served and set(served) == {"none"}:
            complain("no frame was answered: the watch ended before the base was ready")
            supervisor.exit_status = 1
        main = plan.heldout.camera if plan.heldout else plan.feeds[0].camera
        print_status(
            run,
            main,
            as_json,
            frames=served.total(),
            served=served if plan.live else {},
            dropped=sum(s.dropped for s in states),
        )
        return supervisor.exit_status


def run_demo(folder: Path, settings: Settings, seed: int, duration: float | None, as_json: bool) -> int:
    progress.print("This camera is simulated. Its exact labels draw the AP curve, and play no part in learning.")
    with tempfile.TemporaryDirectory(prefix="sightloop-") as scratch:
        clip, labels = Path(scratch, "simulated.mp4"), Path(scratch, "simulated.json")
        # The live camera's frames count on from the clock, so it never shows these.
        write_clip(SimulatedCamera(seed), range(0, 1600, 40), clip, labels)
        request = Request(folder, settings, True, [f"simulated:{seed}"], f"simulated-{seed}", str(clip), str(labels))
        return learn(request, duration, as_json)
