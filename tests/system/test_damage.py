"""The commands on a run whose records, clips or disk have gone bad."""

import json
import subprocess

import pytest

from sightloop.storage.run import Run
from testbed.damage import spoil
from testbed.processes import COMMAND, running, sightloop, wait_for
from tests.conftest import lacking
from tests.system.test_watch import answers


def test_a_watch_recovers_records_that_are_damaged_under_it(taught, tmp_path):
    output, log = tmp_path / "out.jsonl", tmp_path / "log"
    watch = "watch", "simulated:0", "--run", taught, "--tier", "fast", "--dashboard", "off", "--output", output
    with running([*COMMAND, *watch], stderr=log.open("w")) as process:
        wait_for(lambda: answers(output) and (taught / "backup.sqlite").exists())
        with Run(taught) as run:
            wait_for(lambda: not run.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        spoil(taught / "records.sqlite", "history")
        wait_for(lambda: "records were damaged" in log.read_text(), 60)
        answered = len(answers(output))
        wait_for(lambda: any(each["model"] == "specialist" for each in answers(output)[answered + 8 :]))
        assert process.poll() is None
    assert "There was no backup" not in log.read_text()


def test_status_tells_of_damage_that_it_would_not_meet(taught):
    spoil(taught / "records.sqlite", "takes")
    done = sightloop("status", "--run", taught)
    assert (done.returncode, "records are damaged. The next `watch`" in done.stderr) == (1, True)


@pytest.mark.parametrize("name", ["clip.mjpg", "labels.json"])
def test_a_damaged_clip_is_named_and_the_watch_ends(taught, name):
    path = taught / "clips" / "1" / "1" / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with Run(taught) as run:
        run.db.execute("DELETE FROM scores")
    done = sightloop("watch", "simulated:0", "--run", taught, "--duration", 0, "--dashboard", "off")
    assert (done.returncode, done.stderr.count("yard can't be scored on its held-out clip")) == (1, 1)


def test_on_a_full_disk_status_answers_and_erase_frees_room(program, taught, tmp_path):
    unshare = program("unshare"), "--map-root-user", "--mount"
    if subprocess.run([*unshare, "true"]).returncode:
        lacking("user namespaces, for a small file system")
    script = """
        mount -t tmpfs -o size=8m none "$0" && cp -r "$1" "$0/run" && shift
        cat /dev/zero > "$0/filler" 2> /dev/null
        "$@" status --run "$0/run" --json && "$@" erase --run "$0/run" >&2 && stat -f -c %a "$0"
    """
    (small := tmp_path / "small").mkdir()
    done = subprocess.run([*unshare, "sh", "-c", script, small, taught, *COMMAND], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    status, free_blocks = done.stdout.splitlines()
    assert json.loads(status)["cameras"][0]["buffer_frames"] > 0
    assert int(free_blocks) > 50
