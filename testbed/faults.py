"""Faults, put to real processes on real RTSP cameras. It fails if a promise is broken. It needs mediamtx and Linux.

Each checks its own promises. The tests run them briefly with HOG, and `benchmarks.chaos` at length with a real `base`.
"""

import contextlib
import itertools
import json
import os
import random
import socket
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import zmq

from sightloop.owner.steering import steer
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.clips import clips
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.changes import announce_change
from sightloop.stream.simulated import FPS
from testbed.damage import spoil
from testbed.processes import all_gone, authorization, free_port, wait_for
from testbed.site import Site, film


def whole(folder):
    """Checks all that a run holds, and gives what it must never lose."""
    with Run(folder) as run:
        assert run.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        kept = set()
        for camera in run.cameras():
            store, history, buffer = ModelStore(run, camera), History(run, camera), ReplayBuffer(run, camera)
            assert len(buffer.read(buffer.entries())) == len(buffer.entries())
            assert all(store.load(version) for swap in history.swaps() for version in swap.deployment.versions)
            kept |= {(camera.id, swap) for swap in history.swaps()}
            kept |= {clip.labels.read_bytes() for clip in clips(run, camera) if clip.labels.exists()}
        return kept


def keep_training(folder):
    with Run(folder) as run, contextlib.suppress(sqlite3.OperationalError):
        run.limit_waiting(0.1)
        RoundLog(run, run.cameras()[0]).repeat()
        announce_change(run, run.cameras()[0])


def answering(site, since, names=None):
    return {each["camera"] for each in site.results()[-400:] if each["time"] > since} >= set(names or site.cameras)


def writer(site, seconds):
    """Waits for a worker to hold the records' write lock, and gives its name."""
    names, end = {each.pid: name for name, each in site.workers().items()}, time.monotonic() + seconds
    while time.monotonic() < end:
        for line in Path("/proc/locks").read_text().splitlines():
            if line.endswith(" 120 120") and "WRITE" in line and (name := names.get(int(line.split()[-4]))):
                return name
    return None


def longest_gap(results, faults):
    """Between two answers of a camera, leaving out the times when its own process or the outputs' was down."""
    gaps = [0]
    for camera in {each["camera"] for each in results}:
        times = np.array([each["time"] + each["delay"] for each in results if each["camera"] == camera][FPS:])
        starts, ends = times[:-1], times[1:]
        spared = np.ones(len(starts), bool)
        for name, start, end in faults:
            spared &= (name not in (f"camera-{camera}", "outputs")) | (ends < start - 0.1) | (starts > end + 0.1)
        gaps += (ends - starts)[spared].tolist()
    return max(gaps)


def workers(folder, count, seed, base=None):
    """Kills and freezes. One in eight waits for a write to land in."""
    chance, faults, mid_write = random.Random(seed), [], 0
    with Site(folder, 3, base) as site:
        kept = whole(site.run)
        site.start()
        wait_for(lambda: answering(site, 0) and len(site.workers()) == 8)
        for number in range(count):
            if number % 4 == 3:
                keep_training(site.run)
            time.sleep(chance.uniform(0, 0.5))
            running, name = site.workers(), writer(site, 2) if number % 8 == 7 else None
            mid_write, name = mid_write + bool(name), name or chance.choice(sorted(running))
            start = time.time()
            running[name].suspend() if chance.random() < 0.25 else running[name].kill()
            wait_for(lambda name=name, old=running[name]: site.workers().get(name, old).pid != old.pid, 60)
            faults.append((name, start, time.time()))
            if time.time() - start > 10:
                print(f"{name} was slow to restart:", *site.log().splitlines()[-6:], sep="\n", file=sys.stderr)
            wait_for(lambda: answering(site, faults[-1][2]), 60)
        dropped, results, log = site.stop()["dropped"], site.results(), site.log()
        assert kept <= whole(site.run)
        assert not (site.run / "crashes.log").exists(), (site.run / "crashes.log").read_text()
        assert log.count("restarting it") == count, log
    learner = [(start, end) for name, start, end in faults if name == "learner"]
    frames = {name: [each for each in results if each["camera"] == name] for name in site.cameras}
    # A new connection's first frames come all at once, and all but the newest are dropped.
    lost = sum(
        later["frame"] - each["frame"] - 1
        for own in frames.values()
        for each, later in itertools.pairwise(own)
        if any(start < each["time"] and later["time"] < end for start, end in learner)
        and later["frame"] > each["frame"] > 3 * FPS
    )
    return {
        "faults, and those in the middle of a write": (count, mid_write),
        "longest from a fault to the restart, s": max(end - start for _, start, end in faults),
        "longest between two answers of another camera, s": longest_gap(results, faults),
        "frames lost while the learner was down, and dropped in all": (lost, dropped),
    }


def service(folder, count, seed, base=None):
    """Kills of the whole service, from its first moments on."""
    chance = random.Random(seed)
    with Site(folder, 2, base) as site:
        kept = whole(site.run)
        for _ in range(count):
            keep_training(site.run)
            site.start()
            time.sleep(chance.uniform(0.2, 9))
            family = psutil.Process(site.process.pid).children(recursive=True)
            os.killpg(site.process.pid, 9) if chance.random() < 0.5 else site.process.kill()
            site.process.wait()
            wait_for(lambda family=family: all_gone(family), 30)
            before, kept = kept, whole(site.run)
            assert before <= kept
        start = time.time()
        site.start()
        wait_for(lambda: answering(site, start))
    return {"kills, with no orphan and nothing lost": count, "swaps and label files kept": len(kept)}


def cameras(folder, count, seed, base=None):
    """Stalls, deaths and returns, some at a new size."""
    with Site(folder, min(count, 8), base, effort=0.01) as site:
        videos, lock, levels = [site.video, film(folder, (512, 384)), film(folder, (480, 360))], threading.Lock(), []
        site.start()
        wait_for(lambda: answering(site, 0))

        def trouble(name):
            chance, camera, times = random.Random(f"{seed} {name}"), site.cameras[name], []
            for _ in range(count // len(site.cameras)):
                if chance.random() < 0.4:
                    camera.stalled = True
                    time.sleep(chance.uniform(1, 8))
                    camera.stalled = False
                else:
                    camera.stop()
                    time.sleep(chance.uniform(0.2, 5))
                    camera.start(chance.choice(videos))
                back = time.time()

                def is_back(back=back):
                    with lock:
                        return answering(site, back, [name])

                wait_for(is_back, 60)
                times.append(time.time() - back)
                process = site.workers()[f"camera-{name}"]
                levels.append((process.memory_full_info().uss / 1e6, process.num_fds()))
                time.sleep(1)
            return times

        with ThreadPoolExecutor(len(site.cameras)) as executor:
            times = [each for own in executor.map(trouble, site.cameras) for each in own]
        assert "restarting it" not in site.log(), site.log()
    quarters = [np.mean(each, axis=0) for each in np.array_split(np.array(levels), min(len(levels), 4))][-3:]
    return {
        "faults": len(times),
        "longest from a return to an answer, s": max(times),
        "a camera's own MB, in the second quarter and the last": (quarters[0][0], quarters[-1][0]),
        "its descriptors": (quarters[0][1], quarters[-1][1]),
    }


def disk(folder, count, seed, base=None):
    """The run is on a small file system of its own, which another program fills to the last byte."""
    with Site(folder, 1, base) as site:
        (small := folder / "small").mkdir()
        mount = 'mount -t tmpfs -o size=300m none "$0" && cp -r "$1" "$0" && shift && exec "$@"'
        site.start(["unshare", "--map-root-user", "--mount", "sh", "-c", mount, small, site.run], small / "run")
        wait_for(lambda: answering(site, 0))
        filler = Path(f"/proc/{site.process.pid}/root{small}/filler")

        def keyframes():
            return json.loads(site.get("api/cameras/1"))["status"]["keyframes"]

        for number in range(1, count + 1):
            with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
                while file.write(bytes(2**20)):
                    pass
            wait_for(lambda number=number: site.log().count("paused, because the disk has under") == number, 30)
            assert "the disk has under" in site.get("health")
            full, before = time.time(), keyframes()
            wait_for(lambda full=full: answering(site, full + 3), 30)
            filler.unlink()
            wait_for(lambda before=before: keyframes() > before, 120)
        assert "learning has resumed" in site.log()
        assert "restarting it" not in site.log(), site.log()
        return {"times filled": count, "longest between two answers, s": longest_gap(site.results(), [])}


def records(folder, count, seed, base=None):
    """A page of the records is overwritten under the running service, which must go on from its backup."""
    chance, seconds = random.Random(seed), []
    with Site(folder, 1, base) as site:
        with Run(site.run) as run:
            steer(run, run.camera(None), paused=True)
        kept = whole(site.run)
        site.start()
        wait_for(lambda: answering(site, 0) and (site.run / "backup.sqlite").exists())
        for number in range(1, count + 1):
            with Run(site.run) as run:
                wait_for(lambda run=run: not run.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
            start = time.time()
            spoil(site.run / "records.sqlite", chance.choice(["history", "cameras", "controls"]))
            wait_for(lambda number=number: site.log().count("records were damaged") == number, 120)
            recovered = time.time()
            wait_for(lambda recovered=recovered: answering(site, recovered), 60)
            seconds.append(time.time() - start)
        site.stop()
        assert kept <= whole(site.run)
    return {"times damaged, with no swap or label lost": count, "longest from the damage to an answer, s": max(seconds)}


def consumers(folder, count, seed, base=None):
    """Browsers, a subscriber and a broker that connect and then read nothing. `count` is in seconds."""
    with socket.create_server(("127.0.0.1", 0)) as broker, contextlib.ExitStack() as stack:
        publish, mqtt = f"tcp://127.0.0.1:{free_port()}", {"host": "127.0.0.1", "port": broker.getsockname()[1]}
        site = stack.enter_context(Site(folder, 1, base, publish=publish, mqtt=mqtt))
        with Run(site.run) as run:
            steer(run, run.camera(None), paused=True)
        site.start()
        wait_for(lambda: answering(site, 0) and "up" in site.get("api/run"))
        time.sleep(count)
        start = time.time()
        subscriber = stack.enter_context(zmq.Context.instance().socket(zmq.SUB))
        subscriber.rcvhwm, subscriber.rcvbuf, subscriber.linger = 1, 1024, 0
        subscriber.subscribe("")
        subscriber.connect(publish)
        bearer = authorization(site.run)["Authorization"]
        request = f"GET /api/cameras/1/live HTTP/1.1\r\nHost: localhost\r\nAuthorization: {bearer}\r\n\r\n"
        for _ in range(20):
            browser = stack.enter_context(socket.create_connection(("127.0.0.1", site.port)))
            browser.sendall(request.encode() * 10)
        wait_for(lambda: answering(site, start + count), 60)
        delays = [[1000 * r["delay"] for r in site.results()[FPS:] if (r["time"] > start) == late] for late in (0, 1)]
        return {
            "median delay without them and with, ms": tuple(map(np.median, delays)),
            "dropped": site.stop()["dropped"],
        }
