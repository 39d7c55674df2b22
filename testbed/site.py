"""A service on several simulated RTSP cameras that it has learned already, to put faults to."""

import contextlib
import json
import shutil
import signal
import subprocess
from pathlib import Path

import psutil

from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, TrialScores, Verdict
from sightloop.dashboard.access import run_token
from sightloop.evaluation.current_labels import current_labels
from sightloop.evaluation.curve import score_key
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run
from sightloop.storage.scores import TierScore, record_score
from sightloop.stream.simulated import FPS, SIZE, SimulatedCamera
from testbed.processes import COMMAND, fetch, free_port, running
from testbed.rtsp import Camera, rtsp_server
from testbed.videos import encode

LEARNED = Path(__file__).parents[1] / "tests" / "formats" / "2"
"""Its base is HOG, which leaves the cores to what is being tried."""


def clone(learned, folder, count):
    """A run in which every camera has what the one had."""
    with Run(shutil.copytree(learned, folder), changing=True) as run:
        run.db.execute("UPDATE cameras SET name = '1'")
        for id in range(2, count + 1):
            shutil.copytree(folder / "models" / "1", folder / "models" / str(id))
            run.db.execute(
                "INSERT INTO cameras SELECT ?, ?, NULL, keyframes, background FROM cameras LIMIT 1", (id, id)
            )
            for table, columns in {
                "batches": "position, keyframes, frames, objects, content",
                "history": "seconds, lineup, reason",
                "rounds": "method, keyframes, last, verdict",
            }.items():
                run.db.execute(
                    f"INSERT INTO {table} (camera, {columns}) SELECT {id}, {columns} FROM {table} WHERE camera = 1"
                )
    return folder


def aged_run(folder, rounds):
    """The learned run after that many more rounds, each with a swap, an estimate and scores."""
    with Run(shutil.copytree(LEARNED, folder), changing=True) as run, run.transaction():
        camera = run.camera(None)
        history, log = History(run, camera), RoundLog(run, camera)
        key = score_key(run, camera, current_labels(run, camera).key, is_given=False)
        for number in range(10, 10 + rounds):
            run.record_seconds(4096 * number)
            verdict = Verdict(Outcome.PROMOTED, number, trials=(TrialScores(number, (90, 95, 80)),))
            log.add_imported(number, "specialist", verdict)
            log.record_estimate(number, 80, 95)
            history.record(history.serving(), verdict)
            for tier in Tier.BEST, Tier.FAST:
                record_score(run, history.latest_change(), tier, key, TierScore(90, 85, 95))
    return folder


def film(folder, size=SIZE, frames=160):
    camera = SimulatedCamera()
    return encode((camera.frame(9000 + index).image for index in range(frames)), folder / f"{size[0]}.mp4", size, FPS)


class Site(contextlib.ExitStack):
    def __init__(self, folder, cameras, base=None, **settings):
        """A `base` takes HOG's place."""
        super().__init__()
        self.folder, self.run, self.port = folder, clone(LEARNED, folder / "run", cameras), free_port()
        if base:
            manifest = self.run / "run.json"
            manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"base": base}))
        run_token(self.run)  # Made now, so that a copy of the run has the same.
        server, self.video = self.enter_context(rtsp_server()), film(folder)
        self.cameras = {str(at + 1): self.enter_context(Camera(server, at).start(self.video)) for at in range(cameras)}
        listed = [{"name": name, "source": camera.url} for name, camera in self.cameras.items()]
        (folder / "site.yaml").write_text(
            json.dumps({"cameras": listed, "effort": 0.02, "scout": "off", "dashboard": self.port, **settings})
        )
        (folder / "out.jsonl").touch()
        self._lines, self._results, self.process = self.enter_context((folder / "out.jsonl").open("rb")), [], None

    def start(self, wrapper=(), run=None):
        watch = "watch", "--config", self.folder / "site.yaml", "--run", run or self.run, "--tier", "fast", "--json"
        log = self.enter_context((self.folder / "log").open("a"))
        command = [*wrapper, *COMMAND, *watch, "--output", self.folder / "out.jsonl"]
        self.process = self.enter_context(running(command, stdout=subprocess.PIPE, stderr=log))
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return json.loads(self.process.communicate(timeout=30)[0])

    def log(self):
        return (self.folder / "log").read_text()

    def results(self):
        """All so far. One thread at a time may call it."""
        while (line := self._lines.readline()).endswith(b"\n"):
            self._results.append({key: json.loads(line)[key] for key in ("camera", "frame", "time", "delay", "model")})
        self._lines.seek(-len(line), 1)
        return self._results

    def workers(self):
        found = {}
        for each in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if each.ppid() != self.process.pid and each.status() != psutil.STATUS_ZOMBIE:
                    found[each.name()] = each
        return {name: each for name, each in found.items() if not name.startswith("python")}

    def get(self, path):
        return fetch(self.run, self.port, path)[1]
